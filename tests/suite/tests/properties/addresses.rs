//! The address policy, as a pure function. Nothing here opens a socket.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use hookwell_shared::domain::address::{AddressPolicy, parse_net};
use hookwell_shared::domain::target::Target;
use proptest::prelude::*;
use proptest::sample::select;

const RUNTIME_PORT: u16 = 9001;

fn policy(allowed: &str) -> AddressPolicy {
    let allowed = allowed.split_whitespace().map(|net| parse_net(net).unwrap()).collect();
    AddressPolicy { allowed, reserved_port: Some(RUNTIME_PORT) }
}

fn admits(policy: &AddressPolicy, address: impl Into<IpAddr>, https: bool, port: u16) -> bool {
    policy.check(address.into(), policy.reach(https, port)).is_ok()
}

/// Octets lean to the edges of the special ranges.
fn ipv4() -> impl Strategy<Value = Ipv4Addr> {
    let first = select(vec![0, 9, 10, 11, 100, 126, 127, 128, 169, 172, 192, 198, 203, 223, 224, 240, 255]);
    let second =
        select(vec![0, 15, 16, 17, 18, 19, 20, 31, 32, 51, 63, 64, 88, 127, 128, 168, 253, 254, 255]);
    let third = select(vec![0, 1, 2, 3, 99, 100, 113]);
    prop_oneof![4 => (first, second, third, any::<u8>()).prop_map(<[u8; 4]>::from), 1 => any::<[u8; 4]>()]
        .prop_map(Ipv4Addr::from)
}

/// Those that embed no IPv4 address.
fn ipv6() -> impl Strategy<Value = Ipv6Addr> {
    let first =
        select(vec![0x100, 0x1fff, 0x2000, 0x2001, 0x2001, 0x2600, 0x3fff, 0x4000, 0xfc00, 0xfe80, 0xff02]);
    let second = prop_oneof![select(vec![0, 0x1ff, 0x200, 0xdb7, 0xdb8, 0xdb9, 0xfff, 0x1000]), any::<u16>()];
    (first, second, any::<[u16; 6]>())
        .prop_map(|(a, b, [c, d, e, f, g, h])| Ipv6Addr::new(a, b, c, d, e, f, g, h))
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    let known_to_std = address.is_private()
        || address.is_loopback()
        || address.is_link_local()
        || address.is_documentation();
    !known_to_std
        && !matches!(
            address.octets(),
            [0 | 224.., ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [192, 88, 99, _] | [198, 18 | 19, ..]
        )
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    match address.segments() {
        [0x2001, 0..=0x1ff | 0xdb8, ..] | [0x3fff, 0..=0xfff, ..] => false,
        [first, ..] => (0x2000..=0x3fff).contains(&first),
    }
}

proptest! {
    #![proptest_config(crate::config())]

    #[test]
    fn by_default_only_public_addresses_pass_and_only_with_https(v4 in ipv4(), v6 in ipv6(), https: bool, port: u16) {
        prop_assert_eq!(admits(&policy(""), v4, https, port), https && is_public_v4(v4));
        prop_assert_eq!(admits(&policy(""), v6, https, port), https && is_public_v6(v6));
    }

    #[test]
    fn an_allowed_range_opens_itself_and_no_more(
        address in ipv4(), base in ipv4(), prefix in prop_oneof![0..=4_u32, 0..=32_u32], https: bool,
        port in select(vec![80, 443, RUNTIME_PORT]),
    ) {
        let is_inside = (address.to_bits() ^ base.to_bits()).leading_zeros() >= prefix;
        let can_open = !address.is_link_local() && address.octets()[0] != 0 && port != RUNTIME_PORT;
        let expected = is_inside && can_open || https && is_public_v4(address);
        prop_assert_eq!(admits(&policy(&format!("{base}/{prefix}")), address, https, port), expected);
    }

    #[test]
    fn an_embedded_ipv4_address_is_judged_as_itself(
        address in ipv4(), https: bool, allowed in select(vec!["", "10.0.0.0/8", "::/0", "0.0.0.0/0 ::/0"]),
    ) {
        let (policy, bits) = (policy(allowed), address.to_bits());
        let pair = format!("{:x}:{:x}", bits >> 16, bits & 0xffff);
        for form in [format!("::ffff:{pair}"), format!("64:ff9b::{pair}"), format!("2002:{pair}::1")] {
            let embedding: Ipv6Addr = form.parse().unwrap();
            prop_assert_eq!(admits(&policy, embedding, https, 443), admits(&policy, address, https, 443));
        }
    }

    #[test]
    fn no_spelling_in_a_url_changes_the_verdict(address in ipv4()) {
        let (bits, [a, b, c, d]) = (address.to_bits(), address.octets());
        for host in [
            format!("{address}"),
            format!("{address}."),
            format!("{bits}"),
            format!("{bits:#x}"),
            format!("0{a:o}.0{b:o}.0{c:o}.0{d:o}"),
            format!("{a}.{}", bits & 0xff_ffff),
            format!("[::ffff:{address}]"),
            format!("example.com@{address}"),
        ] {
            let verdict = Target::parse("url", &format!("https://{host}/hook"), &policy(""));
            prop_assert_eq!(verdict.is_ok(), is_public_v4(address), "{}", host);
        }
    }
}

/// Each range's first and last address, and its public neighbours.
#[test]
fn each_range_ends_where_it_should_and_says_why() {
    let table = [
        ("unspecified", "0.0.0.0 0.255.255.255 ::"),
        ("loopback", "127.0.0.0 127.255.255.255 ::1 ::ffff:127.0.0.1 2002:7f00:1::"),
        ("link-local", "169.254.0.0 169.254.255.255 fe80:: febf:ffff:: fd00:ec2::1 64:ff9b::a9fe:1"),
        ("private", "10.0.0.0 10.255.255.255 172.16.0.0 172.31.255.255 192.168.0.0 192.168.255.255"),
        ("private", "100.64.0.0 100.127.255.255 fc00:: fdff:ffff::"),
        ("documentation", "192.0.2.0 192.0.2.255 198.51.100.0 198.51.100.255 203.0.113.0 203.0.113.255"),
        ("documentation", "2001:db8:: 2001:db8:ffff:: 3fff:: 3fff:fff::"),
        ("multicast", "224.0.0.0 239.255.255.255 ff00:: ffff::"),
        ("reserved", "192.0.0.0 192.0.0.255 192.88.99.0 192.88.99.255 198.18.0.0 198.19.255.255"),
        ("reserved", "240.0.0.0 255.255.255.255 2001:: 2001:1ff:: 1fff:: 4000:: fec0:: 64:ff9b:1:: ::7f00:1"),
        ("", "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 128.0.0.0"),
        ("", "169.253.255.255 169.255.0.0 172.15.255.255 172.32.0.0 192.0.1.0 192.0.3.0 192.167.255.255"),
        ("", "192.169.0.0 198.17.255.255 198.20.0.0 198.51.99.255 198.51.101.0 203.0.114.0 223.255.255.255"),
        ("", "2000:: 2001:200:: 2001:db7:ffff:: 2001:db9:: 3fff:1000:: ::ffff:1.0.0.0 64:ff9b::100:0"),
    ];
    let (closed, open) = (policy(""), policy("0.0.0.0/0 ::/0"));
    for (kind, addresses) in table {
        for address in addresses.split(' ').map(|text| text.parse::<IpAddr>().unwrap()) {
            let reason = closed.check(address, closed.reach(true, 443)).err();
            assert_eq!(reason.and_then(|reason| reason.split(' ').nth(1)).unwrap_or(""), kind, "{address}");
            let can_open = !matches!(kind, "unspecified" | "link-local");
            assert_eq!(admits(&open, address, false, 80), can_open, "{address}");
            assert!(!admits(&open, address, false, RUNTIME_PORT), "{address}");
        }
    }
}
