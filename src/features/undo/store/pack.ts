import { appendFileSync, closeSync, fdatasync, openSync, readFileSync, readSync, writeSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { PRIVATE_FILE } from "../../../host/files.ts";
import { nameByAge } from "../disk.ts";

// A pack is two files that only grow. NAME.pack holds blobs end to end. NAME.index holds a record for each:
// the SHA-256, then the offset and the length as 32-bit little-endian numbers. One process writes a pack.

export const HASH_BYTES = 32;
export const RECORD_BYTES = HASH_BYTES + 8;

export type Blob = { hash: string; bytes: Uint8Array };
export type Slot = { pack: string; offset: number; length: number };

/** Skips a torn last record, and any whose blob did not reach the disk. */
export function* slotsIn(folder: string, pack: string, packBytes: number): Generator<[string, Slot]> {
  const index = readFileSync(join(folder, `${pack}.index`));
  for (let at = 0; at + RECORD_BYTES <= index.length; at += RECORD_BYTES) {
    const offset = index.readUInt32LE(at + HASH_BYTES);
    const length = index.readUInt32LE(at + HASH_BYTES + 4);
    if (offset + length <= packBytes) yield [index.toString("hex", at, at + HASH_BYTES), { pack, offset, length }];
  }
}

export function readSlot(folder: string, { pack, offset, length }: Slot): Buffer {
  const descriptor = openSync(join(folder, `${pack}.pack`), "r");
  try {
    const bytes = Buffer.allocUnsafe(length);
    return bytes.subarray(0, readSync(descriptor, bytes, 0, length, offset));
  } finally {
    closeSync(descriptor);
  }
}

export class PackWriter {
  readonly name = nameByAge();
  size = 0;
  readonly #data: number;
  readonly #index: number;
  #records: Buffer[] = [];
  #unsynced = false;

  constructor(folder: string) {
    this.#index = openSync(join(folder, `${this.name}.index`), "ax", PRIVATE_FILE);
    this.#data = openSync(join(folder, `${this.name}.pack`), "wx", PRIVATE_FILE);
  }

  /** In one write, since a call for each small file would cost as much as reading it. */
  add(blobs: readonly Blob[]): [hash: string, slot: Slot][] {
    const data = Buffer.concat(blobs.map(({ bytes }) => bytes));
    for (let done = 0; done < data.length; ) {
      done += writeSync(this.#data, data, done, data.length - done, this.size + done);
    }
    const records = Buffer.allocUnsafe(blobs.length * RECORD_BYTES);
    this.#records.push(records);
    return blobs.map(({ hash, bytes: { length } }, index) => {
      const [at, offset] = [index * RECORD_BYTES, this.size];
      records.write(hash, at, HASH_BYTES, "hex");
      records.writeUInt32LE(offset, at + HASH_BYTES);
      records.writeUInt32LE(length, at + HASH_BYTES + 4);
      this.size += length;
      return [hash, { pack: this.name, offset, length }];
    });
  }

  /** After this, what was added survives the process. */
  flush(): void {
    if (this.#records.length === 0) return;
    appendFileSync(this.#index, Buffer.concat(this.#records));
    this.#records = [];
    this.#unsynced = true;
  }

  /** After this, it survives a power cut. */
  async sync(): Promise<void> {
    this.flush();
    if (!this.#unsynced) return;
    this.#unsynced = false;
    await Promise.all([this.#data, this.#index].map((descriptor) => promisify(fdatasync)(descriptor)));
  }

  close(): void {
    closeSync(this.#data);
    closeSync(this.#index);
  }
}
