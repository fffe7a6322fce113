import { whyUnusable } from "../models/protocol/schema.ts";
import { ConfigError } from "../util/errors.ts";
import { isObject } from "../util/json.ts";
import type { JsonObject } from "./message.ts";
import type { Tool } from "./tool.ts";

export interface ToolDefinition<Input> {
  name: string;
  description: string;
  /** A JSON Schema whose root is an object. Input is checked against it before `run`. */
  parameters: JsonObject;
  /** It changes nothing, so it needs no approval and may overlap other reads. */
  readOnly?: boolean;
  /** A string goes to the model as it is, any other value as JSON, and what is thrown as an error. */
  run(input: Input, context: { signal: AbortSignal }): unknown;
}

export type CustomTool = ToolDefinition<never>;

/** What every provider accepts. */
const TOOL_NAME = /^[A-Za-z_][\w-]{0,63}$/;
const TITLE_LENGTH = 200;

export function checkCustomTool(tool: CustomTool): void {
  if (!isObject(tool as unknown))
    throw new ConfigError("A tool must be an object: { name, description, parameters, run }.");
  const { name, description, parameters, readOnly = false, run } = tool;
  if (typeof name !== "string" || !TOOL_NAME.test(name)) {
    throw new ConfigError(
      `The tool name "${name}" must be 1 to 64 letters, digits, "_" or "-", and start with a letter.`,
    );
  }
  if (typeof description !== "string") throw new ConfigError(`The tool "${name}" needs a description.`);
  // Anything else that is truthy, such as a function, would let every call run without approval.
  if (typeof readOnly !== "boolean") throw new ConfigError(`readOnly of "${name}" must be true or false.`);
  // A Zod object has the type "object" too, but would check nothing and tell the model nothing.
  if (typeof parameters?.safeParse === "function") {
    throw new ConfigError(`The parameters of "${name}" must be a JSON Schema. For Zod, use z.toJSONSchema(schema).`);
  }
  if (parameters?.type !== "object")
    throw new ConfigError(`The parameters of "${name}" must be a JSON Schema of type "object".`);
  const flaw = whyUnusable({ name, description: "", parameters });
  if (flaw) throw new ConfigError(`The tool "${name}" cannot be offered to a model: ${flaw}`);
  if (typeof run !== "function") throw new ConfigError(`The tool "${name}" needs a run function.`);
}

export function fromCustomTool(custom: CustomTool): Tool {
  checkCustomTool(custom);
  const { name, description, parameters, readOnly = false } = custom;
  return {
    name,
    description,
    parameters,
    readOnly,
    custom: true,
    plan: async (input) => ({
      title: `${name} ${JSON.stringify(input).slice(0, TITLE_LENGTH)}`.toWellFormed(),
      effects: [{ type: "external", target: name, readOnly }],
      async run({ signal }) {
        const value = await custom.run(input, { signal });
        return { content: typeof value === "string" ? value : (JSON.stringify(value) ?? "Done.") };
      },
    }),
  };
}
