import { Template } from "@huggingface/jinja";
import type { ChatWrapper, LlamaModel } from "node-llama-cpp";
import type { Thinking } from "../../kernel/model.ts";
import type { Library } from "./library.ts";

const MARKS = { tool: "probe_description", call: "probe_argument", result: "probe_result" };
/** Mistral's templates take only an id of nine characters. */
const ID = "call00001";

/** How the library is to write this model's chats, and whether calls must go in the text protocol. */
export function chatFormatOf(
  library: Library,
  model: LlamaModel,
  thinking: Thinking | undefined,
): { chatWrapper: ChatWrapper; callsInText: boolean } {
  const resolved = (reasoning: boolean): ChatWrapper =>
    library.resolveChatWrapper(model, { warningLogs: false, customWrapperSettings: { jinjaTemplate: { reasoning } } });
  if (carriesCalls(model.fileInfo.metadata.tokenizer.chat_template ?? "")) {
    const chatWrapper = resolved(true);
    // Where the library cannot work out a template's syntax, it would use one of its own, which no model has learnt.
    const isUnread =
      chatWrapper instanceof library.JinjaTemplateChatWrapper && !chatWrapper.usingJinjaFunctionCallTemplate;
    if (!isUnread) return { chatWrapper, callsInText: false };
  }
  return { chatWrapper: resolved((thinking ?? "off") !== "off"), callsInText: true };
}

/** Whether a tool, a call and its result all come out of the template. Many list tools and then drop the calls. */
function carriesCalls(template: string): boolean {
  const parameters = {
    type: "object",
    properties: { text: { type: "string", description: "Any" } },
    required: ["text"],
  };
  const tools = [{ type: "function", function: { name: "probe", description: MARKS.tool, parameters } }];
  // Some templates take the arguments as an object, and some as JSON.
  return [{ text: MARKS.call }, JSON.stringify({ text: MARKS.call })].some((args) => {
    const call = { id: ID, type: "function", function: { name: "probe", arguments: args } };
    const messages = [
      { role: "user", content: "Hi" },
      { role: "assistant", content: "", tool_calls: [call] },
      { role: "tool", name: "probe", tool_call_id: ID, content: MARKS.result },
    ];
    try {
      const text = new Template(template).render({
        messages,
        tools,
        bos_token: "",
        eos_token: "",
        add_generation_prompt: true,
      });
      return Object.values(MARKS).every((mark) => text.includes(mark));
    } catch {
      return false;
    }
  });
}
