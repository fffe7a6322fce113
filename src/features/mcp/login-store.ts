import { createHash } from "node:crypto";
import { rmSync } from "node:fs";
import { dirname, join } from "node:path";
import type { StoredOAuthClientInformation, StoredOAuthTokens } from "@modelcontextprotocol/client";
import { makePrivateFolder, PRIVATE_FILE, readTypedFile, writeAtomic } from "../../host/files.ts";
import { withLock } from "../../host/lock.ts";
import type { Paths } from "../../host/paths.ts";

const FORMAT = 1;

export interface Login {
  client?: StoredOAuthClientInformation;
  tokens?: StoredOAuthTokens;
  /** What the server last asked for, which the next login requests. */
  scope?: string;
  resourceMetadataUrl?: string;
}

/** One server's login. It is kept by address, so that an entry which borrows a name cannot get another's token. */
export class LoginStore {
  readonly #path: string;

  constructor(paths: Paths, url: URL) {
    this.#path = join(paths.dataDir, "mcp-logins", `${createHash("sha256").update(url.href).digest("hex")}.json`);
  }

  /** A file that cannot be understood counts as no login, which logging in again mends. */
  read(): Login {
    try {
      const { format, ...login } = JSON.parse(readTypedFile(this.#path) ?? "{}");
      return format === FORMAT ? login : {};
    } catch {
      return {};
    }
  }

  /** Under a lock, since a refresh token may work only once, and other processes share it. */
  update(change: (login: Login) => Login | Promise<Login>): Promise<void> {
    makePrivateFolder(dirname(this.#path));
    return withLock(`${this.#path}.lock`, async () => {
      const changed = await change(this.read());
      writeAtomic(this.#path, `${JSON.stringify({ format: FORMAT, ...changed }, null, 2)}\n`, PRIVATE_FILE);
    });
  }

  /** False if there were no tokens. */
  forget(): boolean {
    const { tokens } = this.read();
    rmSync(this.#path, { force: true });
    return tokens !== undefined;
  }
}
