export { accepts } from "./http/routes.mjs";
