"""The programs that the checks run, each as a process of its own."""
