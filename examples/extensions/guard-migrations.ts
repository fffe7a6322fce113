// A guard that votes on calls: the file tools may add a migration, but not change one that exists.
import { existsSync } from "node:fs";
import { relative } from "node:path";
import type { Extension } from "zencode/experimental";

const guardMigrations: Extension = ({ workspace }) => ({
  review({ action }) {
    for (const { type, target } of action.effects) {
      if (type === "write" && relative(workspace, target).startsWith("migrations/") && existsSync(target)) {
        return { decision: "deny", reason: "That migration may have run already. Add a new one instead." };
      }
      if (type === "exec" && /\bmigrate\b/.test(target)) {
        return { decision: "ask", reason: "This may change the database." };
      }
    }
    return undefined; // no opinion, so the rules decide
  },
});

export default guardMigrations;
