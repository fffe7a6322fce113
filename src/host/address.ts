/** Every request asks for a URL's host, and few runs judge an address. On Bun, this module takes 2 ms to load. */
const net = (): typeof import("node:net") => process.getBuiltinModule("node:net");

/** IANA's special-purpose ranges: this machine, private networks, cloud metadata, and what does not route. */
const IPV4 =
  "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.168.0.0/16 198.18.0.0/15 224.0.0.0/3 168.63.129.16/32";
const IPV6 = "::/96 64:ff9b:1::/48 100::/64 2001::/32 fc00::/7 fe80::/9 ff00::/8";

export function isPrivateAddress(address: string): boolean {
  const { BlockList, isIP } = net();
  const ranges = new BlockList();
  for (const [network = "", bits] of `${IPV4} ${IPV6}`.split(" ").map((range) => range.split("/"))) {
    const isV4 = isIP(network) === 4;
    ranges.addSubnet(network, Number(bits), isV4 ? "ipv4" : "ipv6");
    if (!isV4) continue;
    // NAT64 and 6to4 carry an IPv4 address inside an IPv6 one. BlockList itself sees through the mapped form.
    const hex = Buffer.from(network.split(".").map(Number)).toString("hex").replace(/^..../, "$&:");
    ranges.addSubnet(`64:ff9b::${hex}`, 96 + Number(bits), "ipv6");
    ranges.addSubnet(`2002:${hex}::`, 16 + Number(bits), "ipv6");
  }
  return ranges.check(address, isIP(address) === 4 ? "ipv4" : "ipv6");
}

export function inRange(host: string, network: string, bits: number): boolean {
  const { BlockList, isIP } = net();
  const version = isIP(network);
  if (version === 0 || version !== isIP(host) || bits > (version === 4 ? 32 : 128)) return false;
  const family = version === 4 ? "ipv4" : "ipv6";
  const range = new BlockList();
  range.addSubnet(network, bits, family);
  return range.check(host, family);
}

/** A URL's host, without the brackets of an IPv6 address or a last dot. */
export function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$|\.$/g, "");
}

export function portOf(url: URL): number {
  return Number(url.port) || (url.protocol === "https:" ? 443 : 80);
}

/** Whether the host is private on its face. A name is looked up only after the user's yes, as a lookup is traffic too. */
export function isPrivateHost(host: string): boolean {
  return net().isIP(host) ? isPrivateAddress(host) : /(^|\.)(localhost|local|internal)$|^[^.]+$/.test(host);
}
