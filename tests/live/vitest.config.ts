import { defineConfig } from "vitest/config";

// A real model drives these, one at a time. CONTRIBUTING.md says how to get one.
export default defineConfig({
  test: {
    include: ["tests/live/*.test.ts"],
    globalSetup: "tests/support/build.ts",
    fileParallelism: false,
    testTimeout: 1_800_000,
    hookTimeout: 300_000,
  },
});
