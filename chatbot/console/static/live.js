// Fetches the page again and changes only what differs, so that scrolling, focus and opened rows stay as they are.
const main = document.querySelector("main");

// Whether updating this part would take away the text that the reader has selected, or a row that they have opened.
function isInUse(part, fresh) {
  const selection = getSelection();
  if (!selection.isCollapsed && selection.containsNode(part, true)) return part.textContent !== fresh.textContent;
  return [...part.querySelectorAll("[data-read][open]")].some((row) => !fresh.querySelector(`#${CSS.escape(row.id)}`));
}

function update(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.matches?.("[data-holds]") && isInUse(old, fresh)) return old.classList.add("held");
  if (old.nodeName !== fresh.nodeName || !old.attributes) return old.replaceWith(fresh);
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open") continue;
    fresh.hasAttribute(name) ? old.setAttribute(name, fresh.getAttribute(name)) : old.removeAttribute(name);
  }
  const children = [...fresh.childNodes];
  children.forEach((child, at) => {
    const same = child.id && [...old.children].find((each) => each.id === child.id);
    while (same && old.childNodes[at] && old.childNodes[at] !== same) old.childNodes[at].remove();
    const there = old.childNodes[at];
    there && (there.id || "") === (child.id || "") ? update(there, child) : old.insertBefore(child, there);
  });
  while (old.childNodes[children.length]) old.lastChild.remove();
}

async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(20000) }).catch(() => null);
  if (response?.status === 401) return location.reload();
  const html = response?.ok && (await response.text().catch(() => null));
  document.getElementById("offline").hidden = Boolean(html);
  if (html) update(main, new DOMParser().parseFromString(html, "text/html").querySelector("main"));
}

(async () => {
  while (Number(main.dataset.refresh)) {
    await new Promise((wake) => setTimeout(wake, main.dataset.refresh * 1000));
    if (!document.hidden) await refresh();
  }
})();
