import math
import multiprocessing
import threading


def roots(count):
    for _ in range(count):
        math.exp(0.5)  # thread


def größe(count):
    total = 0.5
    for _ in range(count):
        total = total * total + 0.25  # two
        total = total - 0.25  # one


def child():
    total = 0.5
    for _ in range(600_000):
        total = total * 1.0  # child


if __name__ == "__main__":
    größe(1_500_000)
    for worker in threading.Thread(target=roots, args=[300_000]), multiprocessing.Process(target=child):
        worker.start()
        worker.join()
