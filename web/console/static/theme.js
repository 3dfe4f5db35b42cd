// Runs before the first paint, so a chosen theme never flashes the other one.
"use strict";

if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;

document.addEventListener("click", (event) => {
  if (!event.target.closest("#theme")) return;
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const chosen = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
  root.dataset.theme = chosen;
  if (chosen === system) localStorage.removeItem("theme");
  else localStorage.theme = chosen;
});
