// Describing elements, and bringing the page in line with a description. Text only ever goes in as
// text. An element that stays is left alone, so it keeps its focus, what was typed, and its picture.

/** @typedef {{tag: string, props: Record<string, any>, children: Child[]}} Description */
/** @typedef {Description | Node | string | number | false | null | undefined | Children} Child */
/** @typedef {Child[]} Children */

/** @type {WeakMap<Node, Description>} */
const drawn = new WeakMap();
const PROPERTIES = ["value", "checked"];

/**
 * @param {string} name a tag and its classes, as in "p.muted"
 * @param {Record<string, any> | null} [props] attributes and handlers. `key` tells siblings apart.
 * @param {...Child} children
 * @returns {Description}
 */
export function h(name, props, ...children) {
  const [tag, ...classes] = name.split(".");
  const names = [...classes, props?.class].filter(Boolean).join(" ");
  return { tag, props: { ...props, class: names || null }, children };
}

/** @param {Element} parent @param {...Child} children */
export function render(parent, ...children) {
  const focused = document.activeElement;
  arrange(parent, children);
  const wasMoved = focused instanceof HTMLElement && focused !== document.activeElement;
  if (wasMoved && focused.isConnected) focused.focus({ preventScroll: true });
}

/** @param {string} selector */
export const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/** The values of the ticked boxes in the view. */
export const ticked = () =>
  [...document.querySelectorAll("main .tick:checked")].map((box) => box.getAttribute("value") ?? "");

/** @param {Element} parent @param {Child[]} children */
function arrange(parent, children) {
  const spare = [...parent.childNodes];
  const nodes = flat(children).map((child) => nodeFor(child, spare));
  for (const node of spare) node.remove();
  nodes.forEach((node, place) => {
    if (parent.childNodes[place] !== node) parent.insertBefore(node, parent.childNodes[place]);
  });
}

/** @param {Child} child @returns {(Description | Node | string)[]} */
function flat(child) {
  if (Array.isArray(child)) return child.flatMap(flat);
  if (typeof child === "number") return [String(child)];
  return child ? [child] : [];
}

/** @param {Description | Node | string} child @param {Node[]} spare @returns {Node} */
function nodeFor(child, spare) {
  const take = (/** @type {(node: Node) => boolean} */ fits) => {
    const place = spare.findIndex(fits);
    return place < 0 ? null : spare.splice(place, 1)[0];
  };
  if (child instanceof Node) return take((node) => node === child) ?? child;
  if (typeof child === "string") {
    const text = take((node) => node instanceof Text) ?? new Text();
    if (text.nodeValue !== child) text.nodeValue = child;
    return text;
  }
  const kept = take((node) => isSame(drawn.get(node), child));
  const element = /** @type {HTMLElement} */ (kept ?? document.createElement(child.tag));
  const before = drawn.get(element)?.props ?? {};
  arrange(element, child.children);
  for (const name of Object.keys({ ...before, ...child.props })) {
    if (name !== "key" && before[name] !== child.props[name]) set(element, name, child.props[name]);
  }
  drawn.set(element, child);
  return element;
}

/** @param {Description | undefined} old @param {Description} wanted */
const isSame = (old, wanted) => old?.tag === wanted.tag && old.props.key === wanted.props.key;

/** @param {HTMLElement} element @param {string} name @param {any} value */
function set(element, name, value) {
  if (name.startsWith("on")) Reflect.set(element, name, value ?? null);
  else if (PROPERTIES.includes(name)) Reflect.set(element, name, value ?? "");
  else if (name === "style") element.style.cssText = value ?? "";
  else if (name.startsWith("aria-") && value != null) element.setAttribute(name, value);
  else if (value == null || value === false) element.removeAttribute(name);
  else element.setAttribute(name, value === true ? "" : value);
}
