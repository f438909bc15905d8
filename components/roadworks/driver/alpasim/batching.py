"""Lets many threads share one driver."""

import threading
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future

from roadworks.scene.driving import Driver, Plan, Situation

_Request = tuple[Situation, Future[Plan]]


class Batcher:
    """Whoever finds the driver free plans for all who wait, so nobody waits for a batch to fill."""

    def __init__(self, driver: Driver) -> None:
        self.driver = driver
        self._waiting = deque[_Request]()
        self._wheel = threading.Lock()

    def plan(self, situation: Situation) -> Plan:
        answer = Future[Plan]()
        self._waiting.append((situation, answer))
        with self._wheel:
            if not answer.done():
                self._answer([self._waiting.popleft() for _ in range(len(self._waiting))])
        return answer.result()

    def _answer(self, requests: Sequence[_Request]) -> None:
        try:
            plans = self.driver.plan([situation for situation, _ in requests])
            answered = list(zip(requests, plans, strict=True))
        except Exception as error:
            if len(requests) == 1:
                requests[0][1].set_exception(error)
                return
            for request in requests:  # one by one, so that only the faulty rollout fails
                self._answer([request])
            return
        for (_, answer), plan in answered:
            answer.set_result(plan)
