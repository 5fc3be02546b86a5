"""Regions in threads, child processes, generators and coroutines. `work` gives exact FLOPs."""

import asyncio
import ctypes
import multiprocessing
import sys
import threading

import rprof

work = ctypes.CDLL("./libwork.so").work


@rprof.region("task")
def task(flops):
    work(flops)
    return flops


@rprof.region("generator")
def generator():
    work(3)
    yield 1
    work(4)


@rprof.region("coroutine")
async def coroutine():
    await asyncio.sleep(0)
    return task(1)


def main():
    with rprof.region("threads \u00e9"):
        threads = [threading.Thread(target=task, args=(100,)) for _ in range(3)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    for method in ["fork", "spawn"]:
        child = multiprocessing.get_context(method).Process(target=task, args=(1000,))
        with rprof.region("parent"):
            child.start()
            child.join()
        assert child.exitcode == 0
    assert list(generator()) == [1]
    assert asyncio.run(coroutine()) == 1
    try:
        with rprof.region("raises"):
            work(9)
            rprof.region(task)
    except TypeError:
        work(5)
    rprof.begin("by hand")
    work(2)
    rprof.end("by hand")
    print(task.__name__, "rprof._hook" in sys.modules)


if __name__ == "__main__":
    main()
