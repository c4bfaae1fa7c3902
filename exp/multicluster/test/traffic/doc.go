// Package traffic tests the add-on with real calls between pods. `make test-traffic` runs it, as root on Linux.
//
// Each member is a real API server with kube-controller-manager, kube-proxy and CoreDNS. Its one node is a network namespace, and
// so is each pod. The tests stand in for the kubelet, the scheduler, Azure's network and its load balancer:
//
//	the tests' own namespace: the router, the API servers, the add-on and the upstream DNS server
//	├── node east   10.1.0.4   iptables   pods in 10.1.128.0/17
//	├── node west   10.2.0.4   nftables   pods in 10.2.128.0/17
//	└── node north  10.3.0.4   nftables   pods in 10.244.0.0/16, an overlay to which the router has no route
//
// The tests run as the first process of new network, mount and PID namespaces. They can reach nothing outside, and the kernel
// removes every process, link and rule when they end, even by SIGKILL. Only the logs in .sandbox/traffic remain.
package traffic
