//! URLs, e-mail addresses, hosts and home folders.

use std::net::{Ipv4Addr, Ipv6Addr};

use super::{Found, Rule, mask, mask_if};

/// Endings that make a host of any dotted name.
const DOMAINS: &str = "com net org edu gov local lan internal onion jp de uk fr cn ru br nl au ca \
                       kr ch se es eu tw";
/// Endings that are also names of fields, and make a host only of three labels or more.
const WORDLIKE_DOMAINS: &str = "io app dev info me co us it in tv ai cloud xyz home social";
const PACKAGE_STARTS: &str = "com org net io java javax jdk sun android androidx kotlin this";

pub(super) fn rules() -> Vec<Rule> {
    vec![
        // A password may hold an unescaped `@`.
        Rule::new(r#"://(?<it>[^\s/"<>]+)@"#, |_| mask("credentials")),
        Rule::new(
            r#"(?x) (?: :// [^\s?\#"]* [?\#] | / [^\s?"/]* \? (?<key>) )
            (?<it> [^\s"]* [^\s"'.,;:)\]}] )"#,
            query,
        ),
        Rule::new(
            r"(?x) (?i-u: https? | wss? | s?ftps? | ssh | smb | rtsp | mqtts? | tcp | mysql
                | postgres(?:ql)? | mongodb | redis )
            :// (?:<credentials>@)? (?<it> [A-Za-z0-9._[^\x00-\x7f]-]+ )",
            |found| mask_if(found.text != "localhost", "host"),
        ),
        Rule::new(
            r"(?x) (?<user> [A-Za-z0-9_[^\x00-\x7f]] [A-Za-z0-9._%+'[^\x00-\x7f]-]* ) (?: @ | %40 )
            (?<domain> (?: [A-Za-z0-9[^\x00-\x7f]-]+ \. )+ [A-Za-z]{2,} )",
            email,
        ),
        Rule::new(r"(?:[0-9A-Fa-f]{2}[:-]){5}[0-9A-Fa-f]{2}(?:[:-][0-9A-Fa-f]{2})*", |found| {
            mask_if(found.stands_alone(), "address")
        }),
        Rule::new(r"(?:[0-9A-Fa-f]{1,4}|:)(?::[0-9A-Fa-f]{0,4})+(?:(?:\.[0-9]{1,3}){3})?", ipv6),
        Rule::new(r"[0-9]+(?:\.[0-9]+){3,}", ipv4),
        // `InetAddress` prints `name/address`.
        Rule::new(r"(?:^|[\s(\[=])(?<it>[A-Za-z0-9.-]+)/\[?<ip>", |found| {
            mask_if(found.text != "localhost", "host")
        }),
        Rule::new(r#"(?i-u:host(?:name)?) ?[=:]? ?["'](?<it>[A-Za-z0-9._-]+)["']"#, |_| {
            mask("host")
        }),
        Rule::new(r"[A-Za-z0-9_$-]+(?:\.[A-Za-z0-9_$-]+)+", host),
        // A name may hold spaces when more of the path follows.
        Rule::new(
            r#"(?x) (?: /home/ | /Users/ | (?i-u: :[\\/]+Users[\\/]+ ) )
            (?<it> [^\s\\/"':<]+ (?: \x20 [^\s\\/"':<]+ ){1,2} [\\/] | [^\s\\/"':<,;)]+ )"#,
            |found| {
                Some(format!("<user>{}", found.text.trim_start_matches(|c| c != '/' && c != '\\')))
            },
        ),
    ]
}

/// Without a scheme, only `key=value` tells a query from a question.
fn query(found: &Found) -> Option<String> {
    mask_if(found.groups.name("key").is_none() || found.text.contains('='), "query")
}

fn email(found: &Found) -> Option<String> {
    let (user, domain) = (found.group("user"), found.group("domain"));
    let is_label = ["this", "super", "return"].contains(&user) && !is_host(domain);
    let is_image = matches!(domain.split_once('.'), Some(("2x" | "3x", _)));
    mask_if(!is_label && !is_image, "email")
}

fn ipv4(found: &Found) -> Option<String> {
    let is_version = found.follows(&["version", "versionName", "release", "build", " v"]);
    mask_if(found.text.parse::<Ipv4Addr>().is_ok() && !is_version, "ip")
}

fn ipv6(found: &Found) -> Option<String> {
    let is_address = |text: &str| text.parse::<Ipv6Addr>().is_ok();
    // `Feed::add` is a valid address but for its lack of digits.
    if !found.stands_alone() || !found.text.contains(|c: char| c.is_ascii_digit()) {
        return None;
    }
    match found.text.rsplit_once(':') {
        _ if is_address(found.text) => mask("ip"),
        Some((address, port)) if is_address(address) => Some(format!("<ip>:{port}")),
        _ => None,
    }
}

fn host(found: &Found) -> Option<String> {
    mask_if(is_host(found.text) && !found.after.starts_with('('), "host")
}

fn is_host(name: &str) -> bool {
    let labels: Vec<&str> = name.split('.').collect();
    let [first, .., last] = labels[..] else { return false };
    let lists = |list: &str, label| list.split_whitespace().any(|listed| listed == label);
    let is_reversed = lists(DOMAINS, first) || lists(WORDLIKE_DOMAINS, first);
    let is_plain = !name.contains(|c: char| c.is_uppercase() || c == '$');
    !lists(PACKAGE_STARTS, first)
        && (lists(DOMAINS, last)
            || (lists(WORDLIKE_DOMAINS, last) && labels.len() > 2 && is_plain && !is_reversed))
}
