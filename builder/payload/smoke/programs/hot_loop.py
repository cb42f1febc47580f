"""Keeps one function busy for long enough to be sampled."""

import time


def envbuild_hot_loop() -> None:
    while time.process_time() < 1.0:
        sum(range(1000))


if __name__ == "__main__":
    envbuild_hot_loop()
