"""What runs in a measured process. Each job checks what it saw and returns its figures."""
