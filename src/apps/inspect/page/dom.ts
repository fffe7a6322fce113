import { spelledOut } from "../../../util/escape.ts";
import type { Remark } from "./views.ts";

export type Child = Node | string | false | undefined | readonly Child[];
type Attributes = Readonly<Record<string, string | number | boolean | undefined>>;

/** A string child is only ever a text node, with its control characters spelled out. A lone string is the class. */
export function el<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Attributes | string,
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  return fill(withAttributes(document.createElement(tag), attributes), children);
}

export function fill<Parent extends Element>(parent: Parent, ...children: Child[]): Parent {
  const add = (child: Child): void => {
    if (typeof child === "string") parent.append(spelledOut(child.replaceAll("\r\n", "\n")));
    else if (child instanceof Node) parent.append(child);
    else if (child) child.forEach(add);
  };
  parent.replaceChildren();
  add(children);
  return parent;
}

export function button(attributes: Attributes, press: () => void, ...children: Child[]): HTMLButtonElement {
  const made = el("button", { type: "button", ...attributes }, children);
  made.addEventListener("click", press);
  return made;
}

/** A drawing, one unit high, that stretches to fill its box. Each layer is a class and a path. */
export function drawing(width: number, layers: readonly (readonly [string, string])[]): SVGElement {
  const make = (tag: string, attributes: Attributes): SVGElement =>
    withAttributes(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes);
  const root = make("svg", { viewBox: `0 0 ${width} 1`, preserveAspectRatio: "none", "aria-hidden": true });
  return fill(root, ...layers.map(([name, path]) => make("path", { class: name, d: path })));
}

export function remarks(style: "badge" | "callout", given: readonly Remark[] = []): Child {
  return given.map((remark) => remark && el("span", `${style} ${remark[0]}`, remark[1]));
}

export function swatch(kind: string, ...label: Child[]): HTMLElement {
  return el("span", "key", el("i", `swatch ${kind}`), label);
}

/** A narrow window has room for the overview or the details. A wide one shows both, whatever this is told. */
export function bringForward(part: "overview" | "details"): void {
  document.body.dataset.front = part;
}

/** Has `element` answer to plain presses of these keys. */
export function onKeys(element: HTMLElement, actions: Readonly<Record<string, (event: KeyboardEvent) => void>>): void {
  element.addEventListener("keydown", (event) => {
    const action = actions[event.key];
    const typing = event.target !== element && event.target instanceof Element && event.target.matches("[type=search]");
    if (!action || typing || event.isComposing || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action(event);
  });
}

function withAttributes<Made extends Element>(element: Made, attributes: Attributes | string): Made {
  for (const [name, value] of Object.entries(typeof attributes === "string" ? { class: attributes } : attributes)) {
    if (value !== undefined && value !== "") element.setAttribute(name, String(value));
  }
  return element;
}
