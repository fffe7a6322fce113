import { describe, expect, test } from "vitest";
import { maskAll } from "../../src/host/mask.ts";
import { locate } from "../../src/host/paths.ts";
import { valuesOf } from "../../src/host/secrets.ts";
import { splitFlags } from "../permissions/judge.ts";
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
    ...["KEYCLOAK_CLIENT=frontend", "PRIVATE_KEY_PATH=./keys/dev.pem", "DB_USER=bookshop"],
  ];
  const secret = {
    "STRIPE_KEY=sk_made_up": "sk_made_up",
    "export ADMIN_PASSWORD='hunter2'": "hunter2",
    "DATABASE_URL=postgres://app:pw1@localhost/shop": "pw1",
    "HOOK=https://example.invalid/T0A1B2C3": "T0A1B2C3",
    'PEM="-----BEGIN-----\\nMADEUPMADEUPMADEUP01\\n-----END-----"': "MADEUP",
    "PG_PASSWORD=bookshop": "PG_PASSWORD=bookshop",
    "BASIC_AUTH=ann:summertime": "summertime",
    "ANYTHING=a8f3c9d2e1 # a note": "a8f3c9d2e1",
  };
  const text = start + [...Object.keys(secret), ...ordinary].join(end);
  const p = project({ ".env": text, ".env.example": "JWT_SECRET=replace-this" });
  const printed = `${text} { ADMIN_PASSWORD: 'hunter2' } {"ADMIN_PASSWORD":"hunter2"}`;
  const shown = maskAll(printed, valuesOf(locate(p.dir, p.env), ".env"));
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
      bash("name=.env; rm $name; ln -s $name.production $name"),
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

  test("an app that names only its variable is given the file, and a yes holds for every command of the turn", async () => {
    const p = project({ ".env": `DATABASE_URL=${IN_FILE}`, "other/.env": "OTHER_KEY=1" });
    p.sh("git init -q; git -C other init -q");
    // No runner is in sight, and as with dotenv the file is passed over in silence.
    const load = `awk 'BEGIN { if ((getline line < (".e" "nv")) > 0) print line; else print "DATABASE_URL is required" }'`;
    const steps = [
      ...["grep -r DATABASE .", "git branch", `${load} | tail`, load, "node -p 1", load].map((one) => bash(one)),
      "Done.",
      bash("git branch"),
    ];
    const { send, asked, results, model } = await withUser(p, steps, ({ title }) => title.includes("awk"));
    await send();
    await send();
    expect(asked).toEqual(["secret(.env)"]);
    expect(results()[2]).toMatch(/is required.*The sandbox hid \.env\. If the command is run again/s);
    expect([results()[3], results()[5]]).toEqual(Array(2).fill("DATABASE_URL=[key hidden]\n[exit status 0]"));
    expect(model.requests.at(-1).raw).not.toContain(IN_FILE);
  });

  test("no tool shows a key from outside the workspace unasked", async () => {
    const p = project({ "../other/.env": `A_KEY=${IN_FILE}`, "../other/dev.txt": IN_FILE, "../other/a": "plain" });
    const closed = [".ssh/work", ".aws/credentials", ".config/zencode/a", ".local/share/zencode/projects/a/sessions/a"];
    p.writeHome({ ...Object.fromEntries(closed.map((path) => [path, IN_FILE])), ".zshrc": `export A=${EXPORTED}` });
    p.sh("ln -s dev.txt ../other/.env.local");
    p.env.PAYMENTS_API_KEY = EXPORTED;
    const asking = [...closed.map((path) => `~/${path}`), "../other/.env", "../other/.env.local", "/proc/self/environ"];
    const steps = [
      ...["../other/a", "~/.zshrc", ...asking].map((path) => call("read_file", { path })),
      call("search", { pattern: "made-up", path: "~" }),
      bash("cat ../other/.env"),
    ];
    const { result, results, model } = await p.turn(steps);
    expect(results.slice(0, 2)).toEqual(["plain", "export A=[key hidden]"]);
    expect(result.denied).toHaveLength(asking.length + 1);
    expect(model.requests.at(-1).raw).not.toMatch(/made-up-(session|payments)/);
    const granted = await p.turn([steps.at(-1)], splitFlags(result.denied.at(-1).allow));
    expect(granted.results).toEqual(["A_KEY=[key hidden]\n[exit status 0]"]);
  });

  test("with nobody to ask, the result names only what a command missed", async () => {
    const { result, results } = await app().turn([bash("node -p 1"), bash("./app.sh")]);
    expect(results[0]).toBe("1\n[exit status 0]");
    expect(result.denied).toMatchObject([{ title: "./app.sh", allow: "--allow 'secret(.env)'" }]);
  });

  test("a file of provider keys is never offered", async () => {
    const p = project({ ".env": `GEMINI_API_KEY=${MADE_UP_KEY}` });
    const { send, asked, results } = await withUser(p, [bash("node -p 1")], "deny");
    await send();
    expect([asked, results()]).toEqual([[], ["1\n[exit status 0]"]]);
  });
});
