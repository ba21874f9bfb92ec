"use strict";
// Text only ever enters the page as text nodes and attribute values, never as markup.

const DATA = JSON.parse(document.getElementById("data").textContent);
const $ = (selector) => document.querySelector(selector);

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter(Boolean));
  return node;
}
const html = (tag, attributes, ...children) => build(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const floats = (base64) => new Float32Array(Uint8Array.from(atob(base64), (c) => c.charCodeAt(0)).buffer);
const counted = (number) => number.toLocaleString("en");

// From columns, some of them pooled, to one object a row.
function rowsOf(columns) {
  const rows = [];
  for (const [name, column] of Object.entries(columns)) {
    (column.index ?? column).forEach((value, row) => {
      (rows[row] ??= { row })[name] = column.pool ? column.pool[value] : value;
    });
  }
  return rows;
}

// Content is built when it is first shown, so a long report opens as fast as a short one.
function whenOpened(details, content) {
  let filled = false;
  const fill = () => {
    if (details.open && !filled) details.append(...content().filter(Boolean));
    filled ||= details.open;
  };
  details.addEventListener("toggle", fill);
  fill();
  return details;
}

// The first few items, and a button for more.
function someOf(items, first, view) {
  const list = html("div", {});
  const more = html("button", {});
  const show = (number) => {
    list.append(...items.slice(list.children.length, list.children.length + number).map(view));
    more.textContent = `Show more (${counted(items.length - list.children.length)} left)`;
    more.hidden = list.children.length === items.length;
  };
  more.addEventListener("click", () => show(20));
  show(first);
  return [list, more];
}
