// Pages work without this. It keeps them up to date, and adds a few conveniences.

const REFRESH_MS = 1000;
const FOCUSABLE = "a, button, summary";
/** What the server last sent for each live region. */
const shown = new Map();

function localiseTimes(root) {
  const format = new Intl.DateTimeFormat(document.documentElement.lang, { dateStyle: "medium", timeStyle: "medium" });
  for (const time of root.querySelectorAll("time")) time.textContent = format.format(new Date(time.dateTime));
}

/** Someone is pressing or selecting inside it, which new content would spoil. */
function isInUse(region) {
  const selection = getSelection();
  return region.matches(":active") || (!selection.isCollapsed && region.contains(selection.anchorNode));
}

/** What a control does, so that the focus never moves to another rule's. */
function purpose(control) {
  return control.getAttribute("href") ?? control.form?.innerHTML ?? control.outerHTML;
}

function update(region, fresh) {
  if (shown.get(region.id) === fresh.innerHTML || isInUse(region)) return;
  shown.set(region.id, fresh.innerHTML);
  const focused = region.contains(document.activeElement) && purpose(document.activeElement);
  const scrolled = [...region.querySelectorAll(".table")].map((part) => part.scrollLeft);
  region.replaceChildren(...fresh.childNodes);
  for (const [place, part] of region.querySelectorAll(".table").entries()) part.scrollLeft = scrolled[place] ?? 0;
  localiseTimes(region);
  [...region.querySelectorAll(FOCUSABLE)].find((control) => purpose(control) === focused)?.focus({ preventScroll: true });
}

async function refresh() {
  if (!document.hidden) {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(5000) }).catch(() => null);
    if (response?.status === 401) return location.reload();
    const text = response?.ok && (await response.text().catch(() => null));
    document.getElementById("offline").hidden = Boolean(text);
    const fresh = new DOMParser().parseFromString(text || "", "text/html");
    for (const region of fresh.querySelectorAll("[data-live]")) {
      const own = document.getElementById(region.id);
      if (own) update(own, region);
    }
  }
  setTimeout(refresh, REFRESH_MS);
}

function goToLine(number) {
  const editor = document.getElementById("text");
  const lines = editor.value.split("\n");
  const start = lines.slice(0, number - 1).reduce((sum, line) => sum + line.length + 1, 0);
  editor.focus();
  editor.setSelectionRange(start, start + (lines[number - 1] ?? "").length);
  editor.scrollTop = (editor.scrollHeight * (number - 1)) / lines.length - editor.clientHeight / 2;
}

for (const region of document.querySelectorAll("[data-live]")) shown.set(region.id, region.innerHTML);
if (shown.size > 0) setTimeout(refresh, REFRESH_MS);
localiseTimes(document);

for (const button of document.querySelectorAll("[data-line]")) {
  button.addEventListener("click", () => goToLine(Number(button.dataset.line)));
}

for (const group of document.querySelectorAll("[data-switch]")) {
  const [checkbox] = document.getElementsByName(group.dataset.switch);
  const part = group.contains(checkbox) ? group.querySelector(".fields") : group;
  const follow = () => part.toggleAttribute("hidden", !checkbox.checked);
  checkbox.addEventListener("change", follow);
  follow();
}

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    search.focus();
  }
});
