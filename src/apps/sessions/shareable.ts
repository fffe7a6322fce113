import { maskAll } from "../../host/mask.ts";
import { secretsAtHand, valuesOf } from "../../host/secrets.ts";
import type { Project } from "../../settings/load.ts";
import { hideKeyShapes } from "../../util/key-shapes.ts";

/** JSON of a session's data, for others to see: without the project's secrets, or anything shaped like a key. */
export function shareableJson({ paths, keys, settings }: Project, data: unknown): string {
  // Undo's copies are exact, and a command may have written a secret into a file. What was granted then is not known.
  const ruled = (settings.permissions?.allow ?? []).flatMap((rule) => /^secret\((.+)\)$/.exec(rule)?.[1] ?? []);
  keys.hide([...secretsAtHand(paths), ...ruled].flatMap((name) => valuesOf(paths, name)));
  const secrets = keys.values();
  // Every string passes through here, so a new field cannot be left unmasked. An image's bytes are not text.
  return JSON.stringify(data, (field, value: unknown) =>
    typeof value === "string" && field !== "dataUrl" ? hideKeyShapes(maskAll(value, secrets)) : value,
  );
}
