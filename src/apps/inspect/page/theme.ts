import { button, fill } from "./dom.ts";

/** The page follows the system until this is pressed. */
export function themeToggle(): HTMLElement {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const { dataset } = document.documentElement;
  const other = (): string => ((dataset.theme ? dataset.theme === "dark" : system.matches) ? "light" : "dark");
  const relabel = (): HTMLElement => fill(toggle, other() === "dark" ? "Dark theme" : "Light theme");
  const toggle = button({ class: "theme" }, () => {
    dataset.theme = other();
    relabel();
  });
  system.addEventListener("change", relabel);
  return relabel();
}
