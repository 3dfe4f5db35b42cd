/** Gives an order, such as a resume, by one of the console's own forms, and follows it without leaving the page. */

const SLOWEST_MS = 2000;

const pageOf = async (response: Response): Promise<Document> =>
  new DOMParser().parseFromString(await response.text(), "text/html");

/** The form gives way to a link to the page that it leads to, with that page's `data-outcome` as its text. */
export async function giveInPlace(form: HTMLFormElement): Promise<void> {
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  const body = new URLSearchParams([...new FormData(form)] as string[][]);
  const response = await fetch(form.action, { method: "POST", body }).catch(() => null);
  const page = response?.redirected ? await pageOf(response).catch(() => null) : null;
  if (!response || !page?.querySelector("[data-outcome]")) {
    // Its own page explains a refusal, and asks for what is missing. What it has `seen` rules out a repeat.
    form.submit();
    return;
  }
  const link = Object.assign(document.createElement("a"), { className: "outcome", href: response.url });
  link.ariaLive = "polite";
  form.replaceWith(link);
  link.focus();
  await follow(link, page);
}

async function follow(link: HTMLAnchorElement, first: Document): Promise<void> {
  let page = first;
  while (link.isConnected) {
    const outcome = page.querySelector("[data-outcome]")?.cloneNode(true);
    if (outcome && outcome.textContent !== link.textContent) link.replaceChildren(...outcome.childNodes);
    const { live, version = "" } = page.querySelector("main")?.dataset ?? {};
    if (!live) return;
    await new Promise((wake) => setTimeout(wake, Math.min(Number(live), SLOWEST_MS)));
    const response = await fetch(link.href, { headers: { "X-Seen": version } }).catch(() => null);
    if (response?.status === 200) page = await pageOf(response).catch(() => page);
  }
}
