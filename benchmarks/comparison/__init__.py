"""fancy-dns beside Unbound, dnsmasq and CoreDNS, on the same questions."""
