import type { Feature } from "../../kernel/feature.ts";

export default {
  open: (host) => ({
    commands: () => [
      {
        name: "review",
        summary: "Have a read-only reviewer look for bugs in the changes",
        takes: "[ref]",
        run: async (ref, ui, signal) => (await import("./reviewer.ts")).review(host, ref, ui, signal),
      },
    ],
  }),
} satisfies Feature;
