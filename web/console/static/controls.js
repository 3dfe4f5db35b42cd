// Links and filters that change the page in place, the replay slider, and the keyboard.
"use strict";

(() => {
  const byId = (id) => document.getElementById(id);
  const SMALLEST_GRAPH = 0.78;

  document.addEventListener("click", async (event) => {
    const link = event.target.closest("a[data-swap]");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    const paging = link.closest(".pager")?.parentElement;
    await live.go(link.getAttribute("href"), link.dataset.swap === "replace");
    const shown = paging ?? (link.matches(".lane, .node") ? byId("inspector")?.firstElementChild : null);
    shown?.scrollIntoView({ block: paging ? "start" : "nearest" });
  });

  // Filters

  let typing;

  function filter(form) {
    const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
    live.go(`${location.pathname}${query.size ? "?" : ""}${query}`, true);
  }

  document.addEventListener("input", ({ target }) => {
    if (target.id === "at") replay();
    else if (target.id === "from") showEditors(target.selectedOptions[0].dataset.node);
    else if (target.matches("[data-all]")) {
      for (const box of target.form.querySelectorAll("[name=id]")) box.checked = target.checked;
    } else if (target.form?.matches(".filters")) {
      if (target.name === "since") target.form.querySelector("[name=until]")?.remove();
      clearTimeout(typing);
      typing = setTimeout(filter, target.type === "search" ? 200 : 0, target.form);
    }
  });

  document.addEventListener("submit", (event) => {
    const form = event.target;
    if (form.matches(".filters")) {
      event.preventDefault();
      filter(form);
    } else if (form.method === "post") {
      // A second click on Start or Retry would make a second run.
      if (form.ariaBusy) event.preventDefault();
      form.ariaBusy = "true";
    }
  });
  addEventListener("pageshow", () => [...document.forms].forEach((form) => (form.ariaBusy = null)));

  // Each node that a run can go on from has its own editors, which keep what was typed into them.

  const putAway = new Map();

  function showEditors(node) {
    const shown = document.querySelector("[data-editing]");
    if (node !== shown.dataset.editing) {
      const template = [...document.querySelectorAll("[data-editors]")].find((each) => each.dataset.editors === node);
      putAway.set(shown.dataset.editing, shown);
      shown.replaceWith(putAway.get(node) ?? template.content.firstElementChild);
      putAway.delete(node);
    }
    const edited = (editors) => [...editors.querySelectorAll("textarea")].some((each) => each.value !== each.defaultValue);
    const unsent = [...putAway.values()].filter(edited).map((each) => each.dataset.editing || "where it stopped");
    byId("unsent").hidden = !unsent.length;
    byId("unsent").querySelector("b").textContent = unsent.join(", ");
  }

  // Replay: one request at a time, always for the slider's latest place.

  let replaying = false;

  async function replay() {
    if (replaying) return;
    replaying = true;
    const slider = byId("at");
    for (let asked; asked !== slider.value; ) {
      asked = slider.value;
      const address = new URL(location);
      address.searchParams.delete("after");
      if (asked === slider.max) address.searchParams.delete("at");
      else address.searchParams.set("at", asked);
      await live.go(address, true);
    }
    replaying = false;
  }

  // The graph shrinks a little to fit. A larger one scrolls, to the node that is selected.

  let wholeGraph = false;

  function fitGraph(reveal) {
    const canvas = byId("canvas");
    if (!canvas) return;
    const graph = canvas.firstElementChild;
    const { width, height } = graph.viewBox.baseVal;
    const fitting = Math.min(1, (canvas.clientWidth - 10) / width, (0.62 * innerHeight - 40) / height);
    const scale = wholeGraph ? fitting : Math.max(SMALLEST_GRAPH, fitting);
    byId("fit").hidden = fitting >= SMALLEST_GRAPH;
    byId("fit").ariaPressed = wholeGraph;
    graph.setAttribute("width", width * scale);
    graph.setAttribute("height", height * scale);
    const node = reveal && canvas.querySelector("[aria-current]")?.getBoundingClientRect();
    if (!node) return;
    const view = canvas.getBoundingClientRect();
    if (node.left < view.left || node.right > view.right) {
      canvas.scrollLeft += (node.left + node.right - view.left - view.right) / 2;
    }
    if (node.top < view.top || node.bottom > view.bottom) {
      canvas.scrollTop += (node.top + node.bottom - view.top - view.bottom) / 2;
    }
  }

  fitGraph(true);
  byId("fit")?.addEventListener("click", () => {
    wholeGraph = !wholeGraph;
    fitGraph(true);
  });
  addEventListener("resize", () => fitGraph(false));
  document.addEventListener("refreshed", ({ detail }) => {
    fitGraph(detail.asked);
    if (byId("at") && !replaying) byId("at").value = byId("at").defaultValue;
  });

  // The keyboard

  function moveRow(by) {
    const rows = [...document.querySelectorAll("main .row-link")];
    const index = rows.indexOf(document.activeElement);
    rows[index < 0 ? 0 : index + by]?.focus();
  }

  function moveEvent(by) {
    if (!byId("at")) return;
    byId("at").stepUp(by);
    replay();
  }

  const keys = {
    "/": () => byId("q")?.select(),
    "?": () => byId("keys")?.togglePopover(),
    j: () => moveRow(1),
    k: () => moveRow(-1),
    "[": () => moveEvent(-1),
    "]": () => moveEvent(1),
  };
  let going = false;

  document.addEventListener("keydown", (event) => {
    const writing = event.target.matches("textarea, select, input:not([type=checkbox], [type=radio], [type=range])");
    if (writing && event.key === "Escape") event.target.blur();
    // Many keyboards need Alt or AltGr for a bracket.
    if (writing || event.target.isContentEditable || event.metaKey || (event.ctrlKey && !event.altKey)) return;
    const section = going && document.querySelector(`[data-key="${CSS.escape(event.key)}"]`);
    going = event.key === "g";
    if (section) section.click();
    else if (Object.hasOwn(keys, event.key)) {
      event.preventDefault();
      keys[event.key]();
    }
  });
})();
