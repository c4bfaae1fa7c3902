// Package replay checks the provider and the simulator against recorded Azure traffic.
// Its tests read every file in $SHARED_DATA/recordings, and skip where that folder is absent.
package replay
