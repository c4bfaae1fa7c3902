// The manager of cluster-api-provider-aks.
package main

import (
	"fmt"
	"os"

	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/capaks/cluster-api-provider-aks/internal/manager"
)

func main() {
	if err := manager.Run(ctrl.SetupSignalHandler()); err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}
