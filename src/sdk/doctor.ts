// For ZenCode's own front ends: what an agent would find here. It needs no key, and works when settings are broken.
export { examine } from "../agent/doctor/examine.ts";
export type { Finding, Section } from "../agent/doctor/finding.ts";
