import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["tests/**/*.test.ts"],
    exclude: ["tests/live/**", "tests/package/**"],
    globalSetup: "tests/support/build.ts",
    // Tests wait on child processes, so a worker for each core keeps all of them busy.
    maxWorkers: "100%",
    // Otherwise the built SDK, and every chunk that it imports, is transformed again for the tests.
    server: { deps: { external: [/\/dist\/index\.js$/] } },
    testTimeout: 90_000,
    hookTimeout: 90_000,
  },
});
