//! The sites and addresses that `fetch` may reach.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use anyhow::{Context, Result, bail, ensure};
use url::{Host, Url};

use super::rules::{List, Rule, Subject, wildcard};
use super::{Access, Mode, Policy, Verdict};
use crate::base::text::code_span;

/// A host, in which `*` stands for any characters, and perhaps a port.
pub(super) struct SitePattern {
    host: String,
    port: Option<u16>,
    covers_subdomains: bool,
}

impl SitePattern {
    pub fn new(pattern: &str, restricts: bool) -> Result<Self> {
        let (host, port) = match pattern.rsplit_once(':').filter(|_| !pattern.ends_with(']')) {
            Some((host, port)) => (host, Some(port)),
            None => (pattern, None),
        };
        let expected = "give a host alone, such as `docs.rs`, `*.example.com` or `localhost:3000`";
        let port = port.map(str::parse).transpose().ok().context(expected)?;
        let host = match Host::parse(host) {
            Ok(host) => canonical(&host),
            // Such as `10.*.5`, which is neither a name nor an address.
            Err(_) if host.contains('*') && !host.contains(['/', ':', ' ']) => host.to_lowercase(),
            Err(_) => bail!(expected),
        };
        Ok(Self { host, port, covers_subdomains: restricts })
    }

    pub fn matches(&self, url: &Url) -> bool {
        let host = host_of(url);
        let is_below =
            |host: &str| host.strip_suffix(&self.host).is_some_and(|it| it.ends_with('.'));
        // `10.*` is a range of addresses, and must not allow `10.example.com`.
        let is_range = self.host.chars().all(|c| c.is_ascii_digit() || c == '.' || c == '*');
        let is_misread = is_range && self.host != "*" && url.domain().is_some();
        self.port.is_none_or(|port| url.port_or_known_default() == Some(port))
            && !is_misread
            && (wildcard(&self.host, &host) || self.covers_subdomains && is_below(&host))
    }
}

impl Policy {
    /// Whether a page may send `fetch` on to `to`. The call is already running, so nobody is asked.
    pub fn check_redirect(&self, mode: Mode, from: &Url, to: &Url) -> Result<()> {
        let is_same_site = site(from) == site(to);
        match self.judge(mode, "fetch", &Access::Fetch(to.clone())) {
            Verdict::Refuse { reason, .. } => bail!(reason),
            _ if is_same_site => Ok(()),
            _ if written_address(to).is_some_and(is_private) && !self.allows_by_name(to) => {
                bail!(needs_rule("That is a private address", to))
            }
            Verdict::Run(_) => Ok(()),
            Verdict::Ask { .. } => bail!("That is another site; to follow, fetch that address."),
        }
    }

    /// Whether `fetch` may connect to an address of `url`'s host.
    pub fn check_address(&self, url: &Url, address: IpAddr) -> Result<()> {
        let mut direct = url.clone();
        ensure!(direct.set_ip_host(address).is_ok(), "{url} has no host");
        let access = Access::Fetch(direct.clone());
        if let Some(rule) = self.rules.read().of(List::Deny).find(|it| it.covers("fetch", &access))
        {
            bail!("The deny rule {rule} forbids its address, {address}.");
        }
        // A private address that was spelled out has been judged as such already.
        let was_asked_for = written_address(url)
            .is_some_and(|it| it == address || it.is_loopback() && address.is_loopback());
        if is_metadata_service(address) && !self.allows_by_name(&direct) {
            bail!(needs_rule(&format!("{address} may hand out cloud credentials"), &direct));
        }
        if is_private(address) && !was_asked_for && !self.allows_by_name(&direct) {
            bail!(needs_rule(&format!("Its name leads to the private address {address}"), &direct));
        }
        Ok(())
    }

    fn allows_by_name(&self, url: &Url) -> bool {
        let names = |rule: &Rule| matches!(&rule.subject, Subject::Fetch(it) if it.host != "*" && it.matches(url));
        self.rules.read().of(List::Allow).any(names)
    }
}

fn needs_rule(cause: &str, url: &Url) -> String {
    let rule = code_span(&format!("fetch({})", site(url)));
    format!("{cause}. The user can lift this by adding {rule} to `permissions.allow`.")
}

/// The host, with its port if that is not the usual one.
pub(super) fn site(url: &Url) -> String {
    url.port().map_or_else(|| host_of(url), |port| format!("{}:{port}", host_of(url)))
}

fn host_of(url: &Url) -> String {
    url.host().map(|host| canonical(&host.to_owned())).unwrap_or_default()
}

fn canonical(host: &Host) -> String {
    match host {
        Host::Domain(name) => name.trim_end_matches('.').into(),
        Host::Ipv6(address) if let Some(inner) = address.to_ipv4_mapped() => inner.to_string(),
        address => address.to_string(),
    }
}

/// The address that `url` spells out, as a number or as `localhost`.
fn written_address(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.into()),
        Host::Domain(name) => {
            let last = name.trim_end_matches('.').rsplit('.').next();
            (last == Some("localhost")).then_some(Ipv4Addr::LOCALHOST.into())
        }
    }
}

/// Whether an address is on this machine or its own network, rather than the internet.
pub fn is_private(address: IpAddr) -> bool {
    match unwrap_ipv4(address) {
        IpAddr::V4(v4) => {
            let is_special =
                matches!(v4.octets(), [0 | 224.., ..] | [100, 64..128, ..] | [192, 0, 0, _]);
            v4.is_loopback() || v4.is_private() || is_special || is_metadata_service(address)
        }
        IpAddr::V6(v6) => !matches!(v6.segments(), [0x2000..0x4000, ..]),
    }
}

/// Whether an address is link-local, or one of the others where clouds serve credentials.
pub fn is_metadata_service(address: IpAddr) -> bool {
    match unwrap_ipv4(address) {
        IpAddr::V4(v4) => {
            matches!(v4.octets(), [169, 254, ..] | [100, 100, 100, 200] | [168, 63, 129, 16])
        }
        IpAddr::V6(v6) => {
            v6.is_unicast_link_local() || v6 == Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254)
        }
    }
}

/// The IPv4 address inside a mapped, NAT64 or 6to4 one.
fn unwrap_ipv4(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V6(v6)
            if let [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] =
                v6.segments() =>
        {
            Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into()
        }
        _ => address.to_canonical(),
    }
}
