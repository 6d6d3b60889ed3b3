// The only way that the console makes elements. A string is always text, never markup.

/** h("a.tile.good", { href, onclick }, ...children). False and null children are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) {
      if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
      else if (name === "style") Object.assign(element.style, value);
      else if (isShown(value)) element.setAttribute(name, value === true ? "" : value);
    }
  }
  element.append(...flatten(children));
  return element;
}

/** Replace an element's children. If one had the focus, its successor gets it. */
export function fill(parent, ...children) {
  const focused = parent.contains(document.activeElement) ? document.activeElement : null;
  parent.replaceChildren(...flatten(children));
  if (focused && focused !== document.activeElement) {
    const candidates = [...parent.querySelectorAll(focused.tagName)];
    const successor = focused.isConnected
      ? focused
      : candidates.find((each) => identity(each) === identity(focused));
    successor?.focus({ preventScroll: true });
  }
  return parent;
}

const identity = (element) => element.dataset.key ?? element.href ?? element.textContent;
const isShown = (value) => value !== false && value !== null && value !== undefined;
const flatten = (children) => children.flat(Infinity).filter(isShown);
