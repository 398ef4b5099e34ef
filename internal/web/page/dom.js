// Elements are built and never parsed, so text from the daemon stays text.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat(2).filter((child) => child || child === 0));
  return element;
}

/** Children may be arrays; those that are false, null or empty are left out. */
export const html = (tag, classes, ...children) => fill(document.createElement(tag), classes ? { class: classes } : {}, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Sets an element's children, but keeps those that are unchanged, and so a reader's selection. */
export function show(id, ...children) {
  patch(document.getElementById(id), html("div", "", ...children));
}

function patch(shown, wanted) {
  const fresh = [...wanted.childNodes];
  while (shown.childNodes.length > fresh.length) shown.lastChild.remove();
  fresh.forEach((node, i) => {
    const old = shown.childNodes[i];
    if (!old) shown.append(node);
    else if (old.cloneNode().isEqualNode(node.cloneNode())) patch(old, node);
    else old.replaceWith(node);
  });
}
