package v1beta1

// KubeletConfig tunes the kubelet on a pool's nodes.
type KubeletConfig struct {
	// cpuManagerPolicy set to static gives Guaranteed pods CPUs of their own.
	// +kubebuilder:validation:Enum=none;static
	// +optional
	CPUManagerPolicy string `json:"cpuManagerPolicy,omitempty"`

	// cpuCfsQuota enforces the CPU limits of containers.
	// +optional
	CPUCfsQuota *bool `json:"cpuCfsQuota,omitempty"`

	// cpuCfsQuotaPeriod is the period over which those limits apply, in milliseconds, as 100ms.
	// +optional
	CPUCfsQuotaPeriod string `json:"cpuCfsQuotaPeriod,omitempty"`

	// imageGcHighThreshold is the percentage of disk use at which unused images are removed.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	// +optional
	ImageGcHighThreshold *int32 `json:"imageGcHighThreshold,omitempty"`

	// imageGcLowThreshold is the percentage at which removal stops. At most imageGcHighThreshold.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	// +optional
	ImageGcLowThreshold *int32 `json:"imageGcLowThreshold,omitempty"`

	// topologyManagerPolicy says how strictly a pod's resources must share a NUMA node.
	// +kubebuilder:validation:Enum=none;best-effort;restricted;single-numa-node
	// +optional
	TopologyManagerPolicy string `json:"topologyManagerPolicy,omitempty"`

	// allowedUnsafeSysctls are the unsafe sysctls that pods may set, out of `kernel.shm*`, `kernel.msg*`,
	// `kernel.sem`, `fs.mqueue.*` and `net.*`.
	// +optional
	AllowedUnsafeSysctls []string `json:"allowedUnsafeSysctls,omitempty"`

	// failSwapOn set to false lets the kubelet run on a node with swap.
	// +optional
	FailSwapOn *bool `json:"failSwapOn,omitempty"`

	// containerLogMaxSizeMB is the size at which a container's log is rotated.
	// +optional
	ContainerLogMaxSizeMB *int32 `json:"containerLogMaxSizeMB,omitempty"`

	// containerLogMaxFiles is how many log files are kept for a container.
	// +kubebuilder:validation:Minimum=2
	// +optional
	ContainerLogMaxFiles *int32 `json:"containerLogMaxFiles,omitempty"`

	// podMaxPids is the most processes in a pod, or -1 for no limit.
	// +kubebuilder:validation:Minimum=-1
	// +optional
	PodMaxPids *int32 `json:"podMaxPids,omitempty"`
}

// LinuxOSConfig tunes the kernel on a pool's nodes.
type LinuxOSConfig struct {
	// swapFileSizeMB creates a swap file of this size. Needs kubeletConfig.failSwapOn false.
	// +kubebuilder:validation:Minimum=1
	// +optional
	SwapFileSizeMB *int32 `json:"swapFileSizeMB,omitempty"`

	// sysctls sets kernel parameters.
	// +optional
	Sysctls *SysctlConfig `json:"sysctls,omitempty"`

	// transparentHugePageDefrag says when the kernel compacts memory to make huge pages.
	// +kubebuilder:validation:Enum=always;defer;defer+madvise;madvise;never
	// +optional
	TransparentHugePageDefrag string `json:"transparentHugePageDefrag,omitempty"`

	// transparentHugePageEnabled says when the kernel uses huge pages.
	// +kubebuilder:validation:Enum=always;madvise;never
	// +optional
	TransparentHugePageEnabled string `json:"transparentHugePageEnabled,omitempty"`
}

// SysctlConfig holds the kernel parameters that AKS lets a pool set.
type SysctlConfig struct {
	// fsAioMaxNr sets fs.aio-max-nr.
	// +kubebuilder:validation:Minimum=65536
	// +kubebuilder:validation:Maximum=6553500
	// +optional
	FsAioMaxNr *int32 `json:"fsAioMaxNr,omitempty"`

	// fsFileMax sets fs.file-max.
	// +kubebuilder:validation:Minimum=8192
	// +kubebuilder:validation:Maximum=12000500
	// +optional
	FsFileMax *int32 `json:"fsFileMax,omitempty"`

	// fsInotifyMaxUserWatches sets fs.inotify.max_user_watches.
	// +kubebuilder:validation:Minimum=781250
	// +kubebuilder:validation:Maximum=2097152
	// +optional
	FsInotifyMaxUserWatches *int32 `json:"fsInotifyMaxUserWatches,omitempty"`

	// fsNrOpen sets fs.nr_open.
	// +kubebuilder:validation:Minimum=8192
	// +kubebuilder:validation:Maximum=20000500
	// +optional
	FsNrOpen *int32 `json:"fsNrOpen,omitempty"`

	// kernelThreadsMax sets kernel.threads-max.
	// +kubebuilder:validation:Minimum=20
	// +kubebuilder:validation:Maximum=513785
	// +optional
	KernelThreadsMax *int32 `json:"kernelThreadsMax,omitempty"`

	// netCoreNetdevMaxBacklog sets net.core.netdev_max_backlog.
	// +kubebuilder:validation:Minimum=1000
	// +kubebuilder:validation:Maximum=3240000
	// +optional
	NetCoreNetdevMaxBacklog *int32 `json:"netCoreNetdevMaxBacklog,omitempty"`

	// netCoreOptmemMax sets net.core.optmem_max.
	// +kubebuilder:validation:Minimum=20480
	// +kubebuilder:validation:Maximum=4194304
	// +optional
	NetCoreOptmemMax *int32 `json:"netCoreOptmemMax,omitempty"`

	// netCoreRmemDefault sets net.core.rmem_default.
	// +kubebuilder:validation:Minimum=212992
	// +kubebuilder:validation:Maximum=134217728
	// +optional
	NetCoreRmemDefault *int32 `json:"netCoreRmemDefault,omitempty"`

	// netCoreRmemMax sets net.core.rmem_max.
	// +kubebuilder:validation:Minimum=212992
	// +kubebuilder:validation:Maximum=134217728
	// +optional
	NetCoreRmemMax *int32 `json:"netCoreRmemMax,omitempty"`

	// netCoreSomaxconn sets net.core.somaxconn.
	// +kubebuilder:validation:Minimum=4096
	// +kubebuilder:validation:Maximum=3240000
	// +optional
	NetCoreSomaxconn *int32 `json:"netCoreSomaxconn,omitempty"`

	// netCoreWmemDefault sets net.core.wmem_default.
	// +kubebuilder:validation:Minimum=212992
	// +kubebuilder:validation:Maximum=134217728
	// +optional
	NetCoreWmemDefault *int32 `json:"netCoreWmemDefault,omitempty"`

	// netCoreWmemMax sets net.core.wmem_max.
	// +kubebuilder:validation:Minimum=212992
	// +kubebuilder:validation:Maximum=134217728
	// +optional
	NetCoreWmemMax *int32 `json:"netCoreWmemMax,omitempty"`

	// netIpv4NeighDefaultGcThresh1 sets net.ipv4.neigh.default.gc_thresh1.
	// +kubebuilder:validation:Minimum=128
	// +kubebuilder:validation:Maximum=80000
	// +optional
	NetIpv4NeighDefaultGcThresh1 *int32 `json:"netIpv4NeighDefaultGcThresh1,omitempty"`

	// netIpv4NeighDefaultGcThresh2 sets net.ipv4.neigh.default.gc_thresh2.
	// +kubebuilder:validation:Minimum=512
	// +kubebuilder:validation:Maximum=90000
	// +optional
	NetIpv4NeighDefaultGcThresh2 *int32 `json:"netIpv4NeighDefaultGcThresh2,omitempty"`

	// netIpv4NeighDefaultGcThresh3 sets net.ipv4.neigh.default.gc_thresh3.
	// +kubebuilder:validation:Minimum=1024
	// +kubebuilder:validation:Maximum=100000
	// +optional
	NetIpv4NeighDefaultGcThresh3 *int32 `json:"netIpv4NeighDefaultGcThresh3,omitempty"`

	// netIpv4TCPFinTimeout sets net.ipv4.tcp_fin_timeout.
	// +kubebuilder:validation:Minimum=5
	// +kubebuilder:validation:Maximum=120
	// +optional
	NetIpv4TCPFinTimeout *int32 `json:"netIpv4TCPFinTimeout,omitempty"`

	// netIpv4TCPkeepaliveIntvl sets net.ipv4.tcp_keepalive_intvl.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=75
	// +optional
	NetIpv4TCPkeepaliveIntvl *int32 `json:"netIpv4TCPkeepaliveIntvl,omitempty"`

	// netIpv4TCPKeepaliveProbes sets net.ipv4.tcp_keepalive_probes.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=15
	// +optional
	NetIpv4TCPKeepaliveProbes *int32 `json:"netIpv4TCPKeepaliveProbes,omitempty"`

	// netIpv4TCPKeepaliveTime sets net.ipv4.tcp_keepalive_time.
	// +kubebuilder:validation:Minimum=30
	// +kubebuilder:validation:Maximum=432000
	// +optional
	NetIpv4TCPKeepaliveTime *int32 `json:"netIpv4TCPKeepaliveTime,omitempty"`

	// netIpv4TCPMaxSynBacklog sets net.ipv4.tcp_max_syn_backlog.
	// +kubebuilder:validation:Minimum=128
	// +kubebuilder:validation:Maximum=3240000
	// +optional
	NetIpv4TCPMaxSynBacklog *int32 `json:"netIpv4TCPMaxSynBacklog,omitempty"`

	// netIpv4TCPMaxTwBuckets sets net.ipv4.tcp_max_tw_buckets.
	// +kubebuilder:validation:Minimum=8000
	// +kubebuilder:validation:Maximum=1440000
	// +optional
	NetIpv4TCPMaxTwBuckets *int32 `json:"netIpv4TCPMaxTwBuckets,omitempty"`

	// netNetfilterNfConntrackBuckets sets net.netfilter.nf_conntrack_buckets.
	// +kubebuilder:validation:Minimum=65536
	// +kubebuilder:validation:Maximum=147456
	// +optional
	NetNetfilterNfConntrackBuckets *int32 `json:"netNetfilterNfConntrackBuckets,omitempty"`

	// netNetfilterNfConntrackMax sets net.netfilter.nf_conntrack_max.
	// +kubebuilder:validation:Minimum=131072
	// +kubebuilder:validation:Maximum=1048576
	// +optional
	NetNetfilterNfConntrackMax *int32 `json:"netNetfilterNfConntrackMax,omitempty"`

	// vmMaxMapCount sets vm.max_map_count.
	// +kubebuilder:validation:Minimum=65530
	// +kubebuilder:validation:Maximum=262144
	// +optional
	VMMaxMapCount *int32 `json:"vmMaxMapCount,omitempty"`

	// vmSwappiness sets vm.swappiness.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	// +optional
	VMSwappiness *int32 `json:"vmSwappiness,omitempty"`

	// vmVfsCachePressure sets vm.vfs_cache_pressure.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=500
	// +optional
	VMVfsCachePressure *int32 `json:"vmVfsCachePressure,omitempty"`

	// netIpv4IPLocalPortRange sets net.ipv4.ip_local_port_range, as "FIRST LAST" with FIRST from 1024 to 60999 and
	// LAST from 32768 to 65000.
	// +optional
	NetIpv4IPLocalPortRange string `json:"netIpv4IPLocalPortRange,omitempty"`

	// netIpv4TCPTwReuse sets net.ipv4.tcp_tw_reuse.
	// +optional
	NetIpv4TCPTwReuse *bool `json:"netIpv4TCPTwReuse,omitempty"`
}
