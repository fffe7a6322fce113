// Writes a real GGUF model of a few kilobytes, whose weights make it recite a script. llama.cpp runs it like any other.

const WIDTH = 32;
const CHATML =
  "{% for m in messages %}{{ '<|im_start|>' + m['role'] + '\\n' + m['content'] + '<|im_end|>\\n' }}{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}";

export const TEMPLATE_WITH_TOOLS = `{% if tools %}{{ '<|im_start|>system\\nTools: ' + (tools | tojson) + '<|im_end|>\\n' }}{% endif %}
{%- for m in messages %}{{ '<|im_start|>' + m.role + '\\n' + (m.content or '') }}
{%- if m.tool_calls %}{% for c in m.tool_calls %}{{ '<call>' + c.function.name + ' ' + (c.function.arguments | tojson) + '</call>' }}{% endfor %}{% endif %}
{{- '<|im_end|>\\n' }}{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}`;

const u32 = (value: number) => Buffer.from(new Uint32Array([value]).buffer);
const u64 = (value: number) => Buffer.from(new BigUint64Array([BigInt(value)]).buffer);
const f32 = (values: number[]) => Buffer.from(new Float32Array(values).buffer);
const text = (value: string) => Buffer.concat([u64(Buffer.byteLength(value)), Buffer.from(value)]);
const typed = (type: number, ...data: Buffer[]) => Buffer.concat([u32(type), ...data]);
const list = (type: number, items: Buffer[]) => typed(9, u32(type), u64(items.length), ...items);
const padded = (data: Buffer) => Buffer.concat([data, Buffer.alloc(-data.length & 31)]);

/**
 * Each piece of `script` is one token, which follows the piece before it; the first follows any other token. After the
 * last comes the end of the reply, or the piece at `loopTo`. Where a grammar forbids that, it closes what is open.
 */
export function tinyModel(script: string[], { template = CHATML, window = 8192, loopTo = -1 } = {}) {
  const special = ["<unk>", "<|im_start|>", "<|im_end|>"];
  const bytes = Array.from({ length: 256 }, (_, byte) => `<0x${byte.toString(16).toUpperCase().padStart(2, "0")}>`);
  const tokens = [
    ...special,
    ...bytes,
    script.includes(" ") ? "<pad>" : "▁",
    ...script.map((piece) => piece.replaceAll(" ", "▁")),
  ];
  const [end, first] = [2, tokens.length - script.length];
  const types = tokens.map((_, id) => (id === 0 ? 2 : id < special.length ? 3 : id < first - 1 ? 6 : 1));

  // The layer adds nothing, so a token's embedding is just its place in the script, which picks a column of the output.
  const placeOf = (id: number) => Math.max(0, id - first + 1);
  const nextAt = (paths: number) => (paths < script.length ? first + paths : loopTo < 0 ? end : first + loopTo);
  const closers = [...'"]},n'].map((character) => special.length + character.charCodeAt(0));
  const matrix = (cell: (id: number, paths: number) => number) =>
    tokens.flatMap((_, id) => Array.from({ length: WIDTH }, (_, paths) => cell(id, paths)));
  const score = (id: number, paths: number) =>
    id === nextAt(paths) ? 20 : id === end ? 15 : id >= first ? -10 : 2 * (closers.toReversed().indexOf(id) + 1);
  const ones = { shape: [WIDTH], data: Array(WIDTH).fill(1) };
  const zeros = { shape: [WIDTH, WIDTH], data: Array(WIDTH * WIDTH).fill(0) };
  const tensors = {
    token_embd: { shape: [WIDTH, tokens.length], data: matrix((id, paths) => Number(placeOf(id) === paths)) },
    output: { shape: [WIDTH, tokens.length], data: matrix(score) },
    output_norm: ones,
    "blk.0.attn_norm": ones,
    "blk.0.ffn_norm": ones,
    ...Object.fromEntries(
      "attn_q attn_k attn_v attn_output ffn_gate ffn_up ffn_down".split(" ").map((name) => [`blk.0.${name}`, zeros]),
    ),
  };

  const metadata = {
    "general.architecture": typed(8, text("llama")),
    "llama.context_length": typed(4, u32(window)),
    "llama.embedding_length": typed(4, u32(WIDTH)),
    "llama.feed_forward_length": typed(4, u32(WIDTH)),
    "llama.block_count": typed(4, u32(1)),
    "llama.attention.head_count": typed(4, u32(1)),
    "llama.attention.layer_norm_rms_epsilon": typed(6, f32([1e-5])),
    "tokenizer.chat_template": typed(8, text(template)),
    "tokenizer.ggml.model": typed(8, text("llama")),
    "tokenizer.ggml.tokens": list(8, tokens.map(text)),
    "tokenizer.ggml.token_type": list(5, types.map(u32)),
    "tokenizer.ggml.bos_token_id": typed(4, u32(1)),
    "tokenizer.ggml.eos_token_id": typed(4, u32(end)),
    "tokenizer.ggml.add_bos_token": typed(7, Buffer.of(0)),
    "tokenizer.ggml.add_space_prefix": typed(7, Buffer.of(0)),
  };
  const header = [Buffer.from("GGUF"), u32(3), u64(Object.keys(tensors).length), u64(Object.keys(metadata).length)];
  for (const [key, value] of Object.entries(metadata)) header.push(text(key), value);
  let body = Buffer.alloc(0);
  for (const [name, { shape, data }] of Object.entries(tensors)) {
    header.push(text(`${name}.weight`), u32(shape.length), ...shape.map(u64), u32(0), u64(body.length));
    body = Buffer.concat([body, padded(f32(data))]);
  }
  return Buffer.concat([padded(Buffer.concat(header)), body]);
}

/** A script for a model with no tool format, which answers `answer`. */
export const answering = (answer: string) => ["Answer: ", answer];
