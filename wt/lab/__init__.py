"""Private. Throwaway QEMU VMs."""
