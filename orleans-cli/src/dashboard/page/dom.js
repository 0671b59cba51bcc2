// Builds and updates elements. A string only ever becomes a text node.

const SVG = new Set(['svg', 'path']);
const HANDLERS = ['onclick', 'onsubmit', 'onchange'];

export function h(tag, attributes, ...children) {
  const element = SVG.has(tag)
    ? document.createElementNS('http://www.w3.org/2000/svg', tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (HANDLERS.includes(name)) element[name] = value;
    else if (isShown(value)) element.setAttribute(name, value === true ? '' : value);
  }
  element.append(...children.flat(Infinity).filter(isShown));
  return element;
}

const isShown = (value) => value !== false && value !== null && value !== undefined;

// Changes only what differs, so that focus, selections and typed text last through an update.
// An element whose `data-key` differs is another element, and takes over none of those.
export function show(parent, ...children) {
  const [old, fresh] = [[...parent.childNodes], [...h('div', {}, children).childNodes]];
  const keyOf = (node) => node.dataset?.key;
  const kept = fresh.map((node) => {
    const place = old.findIndex((it) => it.nodeName === node.nodeName && keyOf(it) === keyOf(node));
    return place < 0 ? node : update(old.splice(place, 1)[0], node);
  });
  for (const node of old) node.remove();
  kept.forEach((node, place) => {
    if (parent.childNodes[place] !== node) parent.insertBefore(node, parent.childNodes[place] ?? null);
  });
}

function update(old, fresh) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return old;
  }
  for (const { name } of [...old.attributes]) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  for (const name of HANDLERS) old[name] = fresh[name];
  show(old, [...fresh.childNodes]);
  return old;
}
