import { bundle } from "../../scripts/bundle.ts";

export async function setup() {
  await bundle();
}
