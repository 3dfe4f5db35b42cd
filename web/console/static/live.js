// Fetches the page again and changes only what differs, so focus, scroll, selections and typing survive.
"use strict";

const live = (() => {
  const main = document.getElementById("main");
  let latest = 0;
  let loading = false;
  let timer;

  // What is the reader's stays: whether a part is folded, and any element marked `data-readers`.
  function merge(old, fresh) {
    if (old.hasAttribute?.("data-readers")) return;
    if (old.nodeType !== Node.ELEMENT_NODE) {
      if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
      return;
    }
    const readers = (name) => name === "open" && old.localName === "details";
    for (const { name } of [...old.attributes]) {
      if (!fresh.hasAttribute(name) && !readers(name)) old.removeAttribute(name);
    }
    for (const { name, value } of fresh.attributes) {
      if (old.getAttribute(name) !== value && !readers(name)) old.setAttribute(name, value);
    }
    mergeChildren(old, fresh);
  }

  // Elements with an id keep their identity. The rest are paired in order, by their tag.
  function mergeChildren(old, fresh) {
    const spare = new Map();
    const key = (node) => `${node.nodeName}#${node.getAttribute?.("id") ?? ""}`;
    for (const node of old.childNodes) {
      if (!spare.has(key(node))) spare.set(key(node), []);
      spare.get(key(node)).push(node);
    }
    const pairs = [...fresh.childNodes].map((node) => [spare.get(key(node))?.shift(), node]);
    for (const left of spare.values()) left.forEach((node) => node.remove());
    // Moving an element takes its focus and scroll away, so text is put around elements, never the reverse.
    const texts = pairs.filter(([kept]) => kept?.nodeType === Node.TEXT_NODE).map(([kept]) => kept);
    const movable = new Set(texts);
    let place = old.firstChild;
    for (const [kept, node] of pairs) {
      if (kept) merge(kept, node);
      if (kept && !movable.has(kept)) while (place !== kept && movable.has(place)) place = place.nextSibling;
      if (kept && kept === place) place = place.nextSibling;
      else old.insertBefore(kept ?? node, place);
    }
  }

  // `seen` makes it a poll, which the server answers with 204 while nothing has changed.
  async function load(seen) {
    const turn = ++latest;
    clearTimeout(timer);
    loading = true;
    const began = performance.now();
    let failed = false;
    try {
      const headers = seen ? { "X-Seen": seen } : {};
      const response = await fetch(location.href, { headers, signal: AbortSignal.timeout(20000) });
      const text = await response.text();
      if (turn !== latest) return;
      if (response.redirected || (!response.ok && !seen)) return location.reload();
      failed = !response.ok;
      if (response.status === 200) show(new DOMParser().parseFromString(text, "text/html"), !seen);
    } catch {
      failed = true;
    } finally {
      if (turn === latest) {
        loading = false;
        document.getElementById("offline").hidden = !failed;
        schedule(failed ? 3000 : Math.min(10000, 8 * (performance.now() - began)));
      }
    }
  }

  function show(page, asked) {
    localizeTimes(page);
    document.title = page.title;
    for (const id of ["sections", "main"]) merge(document.getElementById(id), page.getElementById(id));
    document.dispatchEvent(new CustomEvent("refreshed", { detail: { asked } }));
  }

  // A page that is slow to make is asked for less often, as the engine shares the server's time.
  function schedule(atLeast = 0) {
    if (main.dataset.live) timer = setTimeout(poll, Math.max(main.dataset.live, atLeast));
  }

  function poll() {
    if (!document.hidden && !loading && main.dataset.live) load(main.dataset.version);
  }

  if (main) {
    const address = new URL(location);
    if (address.searchParams.has("did")) {
      address.searchParams.delete("did");
      history.replaceState(null, "", address);
    }
    document.addEventListener("visibilitychange", poll);
    // The browser restores the fields of the filters only on a real load.
    addEventListener("popstate", () => (main.querySelector(".filters") ? location.reload() : load()));
    schedule();
  }

  return {
    go(address, replace) {
      history[replace ? "replaceState" : "pushState"](null, "", address);
      return load();
    },
  };
})();
