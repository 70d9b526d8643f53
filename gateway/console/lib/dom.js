// Builds elements, and brings them up to date in place.

import { textNodes } from "./text.js";

/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: Event) => unknown)>} Attributes */

/**
 * @param {Child[]} children
 * @returns {Node[]}
 */
function nodes(children) {
  return children.flatMap((child) => {
    if (Array.isArray(child)) return nodes(child);
    if (child instanceof Node) return child;
    return child || child === 0 ? textNodes(String(child)) : [];
  });
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : String(value));
  }
  for (const node of nodes(children)) element.append(node);
  return element;
}

/**
 * An element. A string in place of the attributes is its class, and a function among them listens for that event.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes | string} attributes
 * @param {Child[]} children
 */
export function el(tag, attributes = {}, ...children) {
  const named = typeof attributes === "string" ? { class: attributes || null } : attributes;
  return fill(document.createElement(tag), named, children);
}

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * Makes `parent` show `children`, keeping the nodes that are there, and with them focus, selection and open details.
 * Nodes are matched by `data-key`, or else by position. A kept node keeps its listeners, so give a key to one that has any.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function patch(parent, ...children) {
  const old = new Map(Array.from(parent.childNodes, (node, index) => [identity(node, index), node]));
  const wanted = nodes(children).map((fresh, index) => {
    const key = identity(fresh, index);
    const kept = old.get(key);
    old.delete(key);
    return kept ? update(kept, fresh) : fresh;
  });
  for (const node of old.values()) node.remove();
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/**
 * @param {Node} node
 * @param {number} index
 */
function identity(node, index) {
  const key = node instanceof Element ? node.getAttribute("data-key") : null;
  return key === null ? `${node.nodeName} at ${index}` : `${node.nodeName} for ${key}`;
}

/**
 * @param {Node} kept
 * @param {Node} fresh
 */
function update(kept, fresh) {
  if (kept.isEqualNode(fresh)) return kept;
  if (kept instanceof Element && fresh instanceof Element) {
    for (const name of kept.getAttributeNames()) {
      if (name !== "open" && !fresh.hasAttribute(name)) kept.removeAttribute(name);
    }
    for (const { name, value } of fresh.attributes) kept.setAttribute(name, value);
    patch(kept, Array.from(fresh.childNodes));
  } else {
    kept.nodeValue = fresh.nodeValue;
  }
  return kept;
}
