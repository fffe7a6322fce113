import { defineConfig } from "vitest/config";

// These install the package as users do, so they need the npm registry and are not part of `npm test`.
export default defineConfig({
  test: { include: ["tests/package/*.test.ts"], testTimeout: 400_000, hookTimeout: 400_000, maxWorkers: 2 },
});
