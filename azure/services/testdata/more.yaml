# This is merged over controlplane.yaml and pool.yaml. The controllers' tests apply those two without Secrets and through admission,
# which lets no pool have every field.
controlPlane:
  networkPluginMode: "" # AKS takes no pod subnet in overlay mode.
  windowsProfile: {adminPasswordSecretRef: {name: windows, key: password}}
  armSecretProperties: [{path: properties.nodeResourceGroupProfile.restrictionLevel, secretKeyRef: {name: novel, key: cluster}}]
  maintenanceWindows:
  - name: aksManagedNodeOSUpgradeSchedule
    schedule: {relativeMonthly: {intervalMonths: 2, weekIndex: Last, dayOfWeek: Tuesday}}
    startTime: "09:00"
    durationHours: 12
    utcOffset: "-08:00"
    startDate: "2123-01-01"
    notAllowedDates: [{start: "2123-12-23", end: "2124-01-05"}]
pool:
  armSecretProperties: [{path: properties.novelKey, secretKeyRef: {name: novel, key: pool}}]
  type: VirtualMachineScaleSets
  podSubnetName: subnet
  upgradeSettings: {maxSurge: 2}
