import { hostOf, portOf } from "../../host/address.ts";
import { realOrSame, smallText, statsOf } from "../../host/files.ts";
import { isLoopback } from "../../host/http.ts";
import { absolutePath, type Paths } from "../../host/paths.ts";
import type { Destination } from "../../host/sandbox/sandbox.ts";

/** A project has one of `markers`. Its `variables`, or the lines of its `configs`, may name other registries. */
type Ecosystem = { markers: string; hosts: string; variables?: string; configs?: string };

const ECOSYSTEMS: readonly Ecosystem[] = [
  {
    markers: "package.json",
    hosts: "registry.npmjs.org",
    variables: "npm_config_registry NPM_CONFIG_REGISTRY",
    configs: ".npmrc ~/.npmrc",
  },
  { markers: "yarn.lock", hosts: "registry.yarnpkg.com" },
  {
    markers: "pyproject.toml requirements.txt setup.py",
    hosts: "pypi.org files.pythonhosted.org",
    variables: "PIP_INDEX_URL UV_INDEX_URL UV_DEFAULT_INDEX",
    configs: "~/.config/pip/pip.conf ~/.pip/pip.conf /etc/pip.conf",
  },
  { markers: "Cargo.toml", hosts: "index.crates.io static.crates.io" },
  { markers: "go.mod", hosts: "proxy.golang.org sum.golang.org", variables: "GOPROXY" },
  { markers: "Gemfile", hosts: "rubygems.org index.rubygems.org" },
  { markers: "pom.xml build.gradle build.gradle.kts", hosts: "repo.maven.apache.org" },
  { markers: "gradlew", hosts: "plugins.gradle.org plugins-artifacts.gradle.org services.gradle.org" },
];
const SETTING = /^[ \t]*(@[\w.-]+:|extra-)?(?:registry|index-url)[ \t]*=[ \t]*"?([^\s"]+)/gm;

/** All the project's package registries, if this is one of them, so that one question can settle an install. */
export function registriesWith(wanted: Destination, paths: Paths): Destination[] | undefined {
  const isWanted = ({ type, target }: Destination): boolean => type === wanted.type && target === wanted.target;
  const used = ECOSYSTEMS.flatMap((ecosystem) => {
    const registries = registriesOf(ecosystem, paths);
    const isUsed = ecosystem.markers.split(" ").some((name) => statsOf(absolutePath(paths, name)));
    return isUsed || registries.some(isWanted) ? registries : [];
  });
  return used.some(isWanted) ? used : undefined;
}

function registriesOf({ hosts, variables = "", configs }: Ecosystem, paths: Paths): Destination[] {
  const files = (configs?.split(" ") ?? []).map((name) => absolutePath(paths, name));
  const settings = files.flatMap((path) => [...smallText(realOrSame(path)).matchAll(SETTING)]);
  const exported = variables.split(" ").flatMap((name) => paths.env[name]?.split(/[,|]/) ?? []);
  const urls = [...exported, ...settings.map(([, , url = ""]) => url)].filter(
    (url) => /^https?:/.test(url) && URL.canParse(url),
  );
  const isReplaced = urls.length > settings.filter(([, extra]) => extra).length;
  const usual = hosts.split(" ").map((host) => `https://${host}`);
  const keepsUsual = !isReplaced || urls.some((url) => url.startsWith(usual[0] ?? ""));
  return [...urls, ...(keepsUsual ? usual : [])].map((text): Destination => {
    const url = new URL(text);
    if (isLoopback(text)) return { type: "port", target: String(portOf(url)) };
    return { type: "network", target: hostOf(url), private: false, proxied: true };
  });
}
