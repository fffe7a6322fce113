import { describe, expect, test } from "vitest";
import { maskAll } from "../../src/host/mask.ts";
import { locate } from "../../src/host/paths.ts";
import { valuesOf } from "../../src/host/secrets.ts";
import { bash, call, MADE_UP_KEY } from "../support/model-server.ts";
import { project } from "../support/project.ts";
import { noBubblewrap, withUser } from "./support.ts";

const [IN_FILE, EXPORTED] = ["made-up-session-0123", "made-up-payments-4567"];
const APP = {
  "app.sh": '. ./.env && echo "$DEBUG $PORT $SESSION_SECRET $PAYMENTS_API_KEY$GITHUB_TOKEN" | tee copy.txt',
  ".env": `DEBUG=true\nPORT=3000\nSESSION_SECRET=${IN_FILE}\n`,
  ".env.production": "SESSION_SECRET=made-up-production",
};
const SHOWN = "true 3000 [key hidden] [key hidden]\n[exit status 0]";

function app() {
  const p = project(APP);
  Object.assign(p.env, {
    PAYMENTS_API_KEY: EXPORTED,
    GITHUB_TOKEN: "made-up-github",
    UNUSED_API_KEY: "made-up-unused",
  });
  p.sh("chmod +x app.sh");
  return p;
}

test.each([
  ["\n", ""],
  ["\r\n", "\ufeff"],
])("an env file's secret values are masked and its ordinary ones are not (%j)", (end, start) => {
  const ordinary = [
    ...["NODE_ENV=development", "PORT=3000", "DB_PASSWORD=postgres", "DB_NAME=myshop_development", "AUTH_KEY_SIZE=256"],
    ...["APP_URL=http://localhost:3000/shop", "MODEL=gpt-4o-mini", "AWS_REGION=us-east-1", "JWT_SECRET=replace-this"],
  ];
  const secret = {
    "STRIPE_KEY=sk_made_up": "sk_made_up",
    "export ADMIN_PASSWORD='hunter2'": "hunter2",
    "DATABASE_URL=postgres://app:pw1@localhost/shop": "pw1",
    "HOOK=https://example.invalid/T0A1B2C3": "T0A1B2C3",
    'PEM="-----BEGIN-----\\nMADEUPMADEUPMADEUP01\\n-----END-----"': "MADEUP",
    "ANYTHING=a8f3c9d2e1 # a note": "a8f3c9d2e1",
  };
  const text = start + [...Object.keys(secret), ...ordinary].join(end);
  const p = project({ ".env": text, ".env.example": "JWT_SECRET=replace-this" });
  const shown = maskAll(text, valuesOf(locate(p.dir, p.env), ".env"));
  expect(ordinary.filter((line) => !shown.includes(line))).toEqual([]);
  expect(Object.values(secret).filter((value) => shown.includes(value))).toEqual([]);
});

describe.skipIf(noBubblewrap)("secrets", () => {
  test("one question before the app first runs gives it its own, and the model, the log and the page get none", async () => {
    const p = app();
    const steps = [
      bash("ls -A; echo .env >> .gitignore"),
      bash("./app.sh"),
      call("read_file", { path: "copy.txt" }),
      bash("rm .env; ln -s $(echo .env.production) .env"),
      bash("./app.sh"),
    ];
    const { send, asked, results, model, events, agent } = await withUser(p, steps, "always");
    await send();
    await agent.close();
    expect(asked).toEqual(["secret(.env) secret(PAYMENTS_API_KEY)"]);
    expect(results()[1]).toBe(SHOWN);
    expect(results()[4]).toContain("Permission denied");
    expect(p.read("copy.txt")).toBe(`true 3000 ${IN_FILE} ${EXPORTED}\n`);

    p.sh("rm .env");
    p.write(APP);
    await p.run(["inspect", "--out", "../page.html"]);
    const log = p.sh("cat ../home/.local/share/zencode/projects/*/sessions/*.jsonl");
    const everywhere = [model.requests.at(-1).raw, JSON.stringify(events), log, p.read("../page.html")];
    for (const text of everywhere) {
      expect(text).toContain("true 3000 [key hidden]");
      expect(text).not.toMatch(/made-up-(session|payments|production)/);
    }
    const next = await p.turn([call("read_file", { path: "copy.txt" }), bash("./app.sh")]);
    expect(next.results).toEqual(["true 3000 [key hidden] [key hidden]\n", SHOWN]);
  });

  test("a file that a command has just made takes the same question, along with the command's own", async () => {
    const p = project({ ".env.example": "PORT=1\n" });
    const steps = [bash("cp .env.example .env"), bash("cat .env", { access: "network" }), bash("cat .env")];
    const { send, asked, results } = await withUser(p, steps, "once");
    await send();
    expect(asked).toEqual(["bash+network(cat *) secret(.env)"]);
    expect(results().slice(1)).toEqual(Array(2).fill("PORT=1\n[exit status 0]"));
  });

  test("after a no the command runs without, and the question does not come back", async () => {
    const p = app();
    const { send, asked, results } = await withUser(p, [bash("./app.sh"), "Done.", bash("./app.sh | tail")], "deny");
    await send();
    await send();
    expect(asked).toHaveLength(1);
    for (const result of results()) expect(result).toMatch(/Permission denied.*the rule secret\(\.env\)/s);
  });

  test("with nobody to ask, the result names the flags, and a file of provider keys is never offered", async () => {
    const { result } = await app().turn([bash("./app.sh")], ["--deny", "secret(PAYMENTS_*)"]);
    expect(result.denied).toMatchObject([{ allow: "--allow 'secret(.env)'" }]);
    const own = await project({ ".env": `GEMINI_API_KEY=${MADE_UP_KEY}` }).turn([bash("node -p 1")]);
    expect([own.result.denied, own.results]).toEqual([[], ["1\n[exit status 0]"]]);
  });
});
