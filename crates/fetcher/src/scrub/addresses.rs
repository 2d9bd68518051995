//! URLs, e-mail addresses, hosts and home folders.

use std::net::{Ipv4Addr, Ipv6Addr};

use super::{Found, Rule, mask, mask_if};

/// Endings that make a host of any dotted name.
const DOMAINS: &str = "com net org edu gov local lan internal onion jp de uk fr cn ru br nl au ca \
                       kr ch se es eu tw vn za fi dk cz tr mx nz sg hk ua ph hu biz corp \
                       intranet localdomain";
/// Endings that are also names of fields, and make a host only of three labels or more.
const WORDLIKE_DOMAINS: &str = "io app dev info me co us it in tv ai cloud xyz home social pl no be \
                                at ar il th pt gr ro box site online tech";
/// What follows `@` in `total@cart.js` or `system@framework@boot.oat`.
const FILE_ENDINGS: &str =
    "kt java swift dart js jsx ts tsx bundle jsbundle oat odex vdex dex apk jar";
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
        Rule::new(r#"%2[Ff][^\s"%]*%3[Ff](?<it>[^\s"&]+)"#, |_| mask("query")),
        Rule::new(
            r"(?x) (?i-u: https? | wss? | s?ftps? | ssh | smb | rtsp | mqtts? | tcp | mysql
                | postgres(?:ql)? | mongodb | redis )
            : (?: // | \\/\\/ ) (?:<credentials>@)? (?<it> [A-Za-z0-9._[^\x00-\x7f]-]+ )",
            |found| mask_if(found.text != "localhost", "host"),
        ),
        Rule::new(
            r"(?x) (?<user> \x22 [A-Za-z0-9.\x20]+ \x22 | [A-Za-z0-9_[^\x00-\x7f]] [A-Za-z0-9._%+'[^\x00-\x7f]-]* )
            (?: [@＠] | %40 | \\u0040 | \x20? [\[(] at [\])] \x20? )
            (?<domain> (?: [A-Za-z0-9[^\x00-\x7f]-]+ \. )+ (?: [A-Za-z]{2,} | \p{Cyrillic}{2,} ) )",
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
        // Where the words before it say that it is a host, any ending will do.
        Rule::new(
            r"(?x) (?: (?i-u: host(?:name)? | connect\x20to ) :?\x20 | CN= | UnknownHostException:\x20 )
            (?<it> (?:\*\.)? [A-Za-z0-9]+ (?: [.-] [A-Za-z0-9]+ )+ )",
            |found| mask_if(is_host(found.text) || is_plain_name(found.text), "host"),
        ),
        Rule::new(r"[A-Za-z0-9_$-]+(?:\.[A-Za-z0-9_$-]+)+", host),
        // A name may hold spaces when more of the path follows.
        Rule::new(
            r#"(?x) (?: [\\/] (?: home | Users | Documents\x20and\x20Settings ) (?: / | \\[\\/]* )
                | (?i-u: :[\\/]+Users[\\/]+ ) )
            (?<it> [^\s\\/"':<]+ (?: (?: \x20 | ' ) [^\s\\/"':<]+ ){1,3} [\\/] | [^\s\\/"':<,;)]+ )"#,
            home,
        ),
    ]
}

/// An app has folders of these names too, as in `package:shop/home/view.dart`.
fn home(found: &Found) -> Option<String> {
    let path = found.word_before();
    let above = path.strip_suffix("/home/").or(path.strip_suffix("/Users/")).unwrap_or_default();
    let folders: Vec<&str> = above.split('/').filter(|name| !name.is_empty()).collect();
    let mounts = ["mnt", "media", "Volumes", "cygdrive"];
    let roots = ["var", "usr", "export", "data", "private", "..", "file:"];
    let is_projects = match folders[..] {
        [] => false,
        [only] => only.starts_with("package:") || ["src", "lib", "app"].contains(&only),
        [.., mount, last] => {
            !mounts.contains(&mount)
                && !roots.contains(&last)
                && last.len() > 1
                && !last.ends_with([':', ',', ';'])
        }
    };
    let slash = found.text.trim_start_matches(|c| c != '/' && c != '\\');
    (!is_projects).then(|| format!("<user>{slash}"))
}

/// Without a scheme, only `key=value` tells a query from a question.
fn query(found: &Found) -> Option<String> {
    mask_if(found.groups.name("key").is_none() || found.text.contains('='), "query")
}

fn email(found: &Found) -> Option<String> {
    let (user, domain) = (found.group("user"), found.group("domain"));
    let is_label = ["this", "super", "return"].contains(&user) && !is_host(domain);
    let is_image = matches!(domain.split_once('.'), Some(("2x" | "3x", _)));
    let is_file = domain.rsplit('.').next().is_some_and(|ending| lists(FILE_ENDINGS, ending));
    // Android's `vendor.mapper@2.0-impl.so`.
    let is_versioned = domain.ends_with(".so") && domain.starts_with(|c: char| c.is_ascii_digit());
    mask_if(!is_label && !is_image && !is_file && !is_versioned, "email")
}

fn ipv4(found: &Found) -> Option<String> {
    let is_version =
        found.follows(&["version", "versionName", "release", "build", "v", "WebView", "Chrome/"]);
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
    let has_port = found
        .after
        .strip_prefix(':')
        .is_some_and(|port| port.starts_with(|c: char| c.is_ascii_digit()))
        && found.text.rsplit('.').next().is_some_and(|last| lists(WORDLIKE_DOMAINS, last));
    let is_shouted = !found.text.contains(char::is_lowercase) && found.text.ends_with(".COM");
    mask_if(
        (is_host(found.text) || has_port || is_shouted) && !found.after.starts_with('('),
        "host",
    )
}

fn lists(list: &str, label: &str) -> bool {
    list.split_whitespace().any(|listed| listed == label)
}

/// Neither a class nor a package.
fn is_plain_name(name: &str) -> bool {
    !name.contains(char::is_uppercase)
        && !name.split('.').next().is_some_and(|first| lists(PACKAGE_STARTS, first))
}

fn is_host(name: &str) -> bool {
    let labels: Vec<&str> = name.split('.').collect();
    let [first, .., last] = labels[..] else { return false };
    // As in `shop.co.id`.
    let is_national =
        matches!(labels[..], [_, .., "co" | "com" | "org" | "gov", _]) && last.len() == 2;
    let is_reversed = lists(DOMAINS, first) || lists(WORDLIKE_DOMAINS, first);
    let is_plain = !name.contains(|c: char| c.is_uppercase() || c == '$');
    !lists(PACKAGE_STARTS, first)
        && (lists(DOMAINS, last)
            || is_national
            || (lists(WORDLIKE_DOMAINS, last) && labels.len() > 2 && is_plain && !is_reversed))
}
