"""The dispatcher of a run of real jobs. It plans ahead from the nodes' forecasts, and assigns what is due.

It also retries jobs, and drops those that can no longer run. It has no clock: time is an input, in ticks.
"""

import math
from collections import Counter
from collections.abc import Iterable

import numpy as np

from bidspan.coordinator.dispatch.experience import Experience, JobTiming, no_experience
from bidspan.protocols.running.limits import JobLimits, stated_limits
from bidspan.protocols.running.list_scheduling import ASSIGNED, DONE, DROPPED, IN_DOUBT, OPEN
from bidspan.protocols.running.messages import SHORTEST, Assignment, Ended, Forecast, Recall, Returned, Survey
from bidspan.protocols.running.pipeline import Pipeline
from bidspan.protocols.running.planner import OPENING, QUICK, THOROUGH, Planner
from bidspan.protocols.running.sizes import sizes
from bidspan.scenarios.scenario import Scenario
from bidspan.scenarios.support.arrays import Floats, Integers
from bidspan.scenarios.timing.graph import NEVER

SURPRISE = 0.15
"""A job that misses its planned time by this share is a reason to ask for new forecasts."""
GROSS_SURPRISE = 2.0
"""If it misses by this factor, the forecasts are of no use, and assignments wait for the new ones."""
SURVEYS_IN_A_RUN = 40
"""About how often, at most, a long run asks."""
PATIENCE = 4
"""In leads: how long assignments wait for new forecasts, and how long a job may wait in a node's queue."""
OVERDUE_GROWTH = 1.3
"""The plan is made again each time that an overdue job's age has grown by this factor."""


class Dispatcher:
    """Give it the nodes' messages, call `decide`, and send what is in `outbox`; call again by `wake`.

    Nodes get jobs `lead` ticks ahead, so that short ones travel in batches and no node waits for a message.
    `key` and `fixed_order` are the planner's.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        experience: Experience,
        *,
        retries: int = 0,
        lead: int = 0,
        key: int = 1,
        fixed_order: Integers | None = None,
        limits: JobLimits | None = None,
    ) -> None:
        jobs = pipeline.jobs
        nodes = range(pipeline.nodes)
        self.outbox: list[tuple[int, Survey | Assignment | Recall]] = []
        self.wake = NEVER
        self.left = jobs
        """How many jobs are neither done nor dropped."""
        self.assigned: dict[int, dict[int, int]] = {node: {} for node in nodes}
        """For each node that is present, the jobs that it has been assigned and when."""
        self.assignments = [0] * len(nodes)
        """How many jobs each node has been assigned in all."""
        self.timings: list[list[JobTiming]] = [[] for _ in nodes]
        self.attempts = [0] * jobs
        self.failed: dict[int, str] = {}
        self.forecasts = np.exp(experience.guess[:, :jobs])
        """The seconds that each node expects for each job."""
        self.expected = np.full(jobs, np.nan)
        """The seconds that each job's node expected when it was assigned the job."""

        self._pipeline = pipeline
        self._experience = experience
        self._retries = retries
        self._lead = lead
        self._noise = float(np.mean([learned.noise for learned in experience.learned]))
        self._limits = limits or stated_limits(pipeline.scenario)
        self._alone = set[int]()
        """The jobs that ran out of memory beside others, and now get a machine to themselves."""
        self._planner = Planner(
            pipeline, self._limits.bookings(pipeline.problem.options), lead, key, self._noise, fixed_order
        )
        self.outlook = self._planner.outlook
        self._start = self.outlook.runs["start"]
        self._job_cores = pipeline.job_cores.tolist()
        self._releases = np.unique(pipeline.graph.release).tolist()[::-1]
        """Those that are still to come, the next one last."""

        self._latest_times = np.array([learned.time + learned.drift for learned in experience.learned])
        self._runs = np.sum([learned.timings for learned in experience.learned], axis=0)
        self._forecasts_awaited = set[int]()
        self._forecasts_due = NEVER
        self._surprises = 0
        self._has_gross_surprise = False
        self._ranks_are_stale = True
        self._has_planned = False

        self._failed_on: dict[int, list[int]] = {}
        """For each job that is to be retried, the node of each failed attempt."""
        self._recalled = set[int]()
        self._in_doubt: dict[int, list[int]] = {}
        """For each node that is lost and may return, the jobs that it had."""
        self._lost_for_memory = set[int]()
        """Those of them that were running when their node was killed for memory."""

    def count_done(self, job: int, node: int | None, start: int, finish: int) -> None:
        """Note a job as done. `node` is None if it ran in an earlier run, on a node that this one lacks."""
        self.outlook.state[job] = DONE
        self.outlook.runs[job] = node or 0, start, finish
        self.left -= 1

    def leave_out(self, jobs: list[int]) -> None:
        """These jobs are not wanted, and neither are any that follow them."""
        self.outlook.state[jobs] = DROPPED
        self.left -= len(jobs)

    def redo(self, jobs: list[int]) -> None:
        """Run jobs again that were done, because their results are lost."""
        self.outlook.state[jobs] = OPEN
        self.left += len(jobs)
        for job in jobs:
            if self.outlook.state[job] == OPEN:
                self._open_again(job)
        self._ranks_are_stale = True
        self._fail_jobs_without_node()

    def may_be_running(self, job: int) -> bool:
        return self.outlook.state[job] in (ASSIGNED, IN_DOUBT)

    def survey(self) -> None:
        """Ask the nodes for new forecasts."""
        experience = self._experience
        size, spread = sizes(self._latest_times - experience.guess, experience.family, self._noise)
        survey = Survey(size, spread, self._runs)
        self.outbox += [(node, survey) for node in self.assigned if node not in self._forecasts_awaited]
        self._forecasts_awaited.update(self.assigned)
        self._surprises = 0
        self._has_gross_surprise = False

    def handle(self, node: int, message: Forecast | Ended | Returned) -> None:
        match message:
            case Ended():
                self._end(node, message)
            case Forecast():
                jobs = self._pipeline.jobs
                self.forecasts[node] = message.expected[:jobs]
                self.outlook.time[:, node] = self._planning_times(message.optimistic[:jobs])
                self._forecasts_awaited.discard(node)
                self._ranks_are_stale = True
                self._steer_retries(self._failed_on)
            case Returned():
                self._recalled.discard(node)
                self.assignments[node] -= len(message.jobs)
                for job in message.jobs:
                    del self.assigned[node][job]
                    self.attempts[job] -= 1
                    self._open_again(job)

    def decide(self, now: int, *, thorough: bool = False) -> None:
        """Assign what is due. A `thorough` plan takes longer, so make it while the nodes are at work."""
        self._survey_if_surprised(now)
        if self._forecasts_awaited and now < self._forecasts_due:
            self.wake = self._forecasts_due
            return
        while self._releases and self._releases[-1] <= now:
            self._releases.pop()
            self._ranks_are_stale = True
        if self._ranks_are_stale:
            self._planner.rank(now)
            self._ranks_are_stale = False

        effort = THOROUGH if thorough else QUICK
        if not self._has_planned:
            effort = OPENING
            self._has_planned = True
            self._forecasts_due = now
        self._follow_queues(now)
        assigned = [job for jobs in self.assigned.values() for job in jobs]
        in_doubt = [job for jobs in self._in_doubt.values() for job in jobs]
        due, wake = self._planner.due(now, assigned, in_doubt, effort)
        self._assign(due, now)

        if thorough and self.wake > now:  # The planner may have declined, and then the quick plan stands.
            wake = min(wake, self.wake)
        if self._releases:
            wake = min(wake, self._releases[-1])
        self.wake = min(wake, self._follow_queues(now))

    def lose(self, node: int, *, for_memory: bool = False) -> None:
        """Plan without the node. Its jobs may still be running, so they wait for `reopen`."""
        self._in_doubt[node] = list(self.assigned.pop(node))
        self.outlook.state[self._in_doubt[node]] = IN_DOUBT
        if for_memory:
            self._lost_for_memory.update(job for job in self._in_doubt[node] if self._start[job] < NEVER)
        self.outlook.time[:, node] = NEVER
        self.outbox = [(receiver, message) for receiver, message in self.outbox if receiver != node]
        self._forecasts_awaited.discard(node)
        self._recalled.discard(node)
        self._ranks_are_stale = True
        self._steer_retries(self._failed_on)

    def reopen(self, node: int) -> None:
        """The jobs of a lost node have ended. They are planned again, and that is no failure of theirs."""
        jobs = self._in_doubt[node]
        self._in_doubt[node] = []
        for job in jobs:
            if job in self._lost_for_memory:
                self._lost_for_memory.remove(job)
                self._fail_attempt(job, node, "Ray killed its node for lack of memory", out_of_memory=True)
            else:
                self._open_again(job)

    def rejoin(self, node: int) -> None:
        """A lost node has been replaced, and its old jobs have ended."""
        self.reopen(node)
        del self._in_doubt[node]
        self.assigned[node] = {}
        self.survey()

    def remove(self, node: int) -> None:
        """A lost node will not return. Its jobs have ended, and those that only it could run fail."""
        self.reopen(node)
        del self._in_doubt[node]
        self._fail_jobs_without_node()

    def running(self, now: int) -> list[tuple[int, int, int]]:
        """The job, node and start of each job that should be running."""
        return [
            (job, node, int(self._start[job]))
            for node, jobs in self.assigned.items()
            for job in jobs
            if self._start[job] <= now
        ]

    def _planning_times(self, seconds: Floats) -> Integers:
        """At least one tick, so that upward ranks fall strictly along dependencies."""
        return np.maximum(self._pipeline.in_ticks(seconds), 1)

    def _survey_if_surprised(self, now: int) -> None:
        """Early in a run one surprise is enough. Later it takes several, since a survey covers all jobs."""
        jobs = self._pipeline.jobs
        tolerated = min((jobs - self.left) // 4, jobs // SURVEYS_IN_A_RUN)
        if self._surprises > tolerated and not self._forecasts_awaited:
            self._forecasts_due = now + PATIENCE * self._lead + 1 if self._has_gross_surprise else now
            self.survey()

    def _assign(self, jobs: list[int], now: int) -> None:
        if not jobs:
            return
        nodes = self.outlook.runs["node"][jobs]
        self.outlook.state[jobs] = ASSIGNED
        self._start[jobs] = NEVER
        self.expected[jobs] = self.forecasts[nodes, jobs]
        by_node: dict[int, list[int]] = {}
        for job, node in zip(jobs, nodes.tolist(), strict=True):
            self.assigned[node][job] = now
            self.assignments[node] += 1
            self.attempts[job] += 1
            by_node.setdefault(node, []).append(job)
        self.outbox += [(node, Assignment(own)) for node, own in by_node.items()]

    def _follow_queues(self, now: int) -> int:
        """Note which jobs must have started, and recall those that are stuck. Returns when to look again.

        Nodes do not report starts. They start jobs in order as cores come free, which is repeated here.
        """
        wake = NEVER
        for node, jobs in self.assigned.items():
            free_cores = int(self._pipeline.cores[node])
            for job, assigned_at in jobs.items():
                free_cores -= self._job_cores[job]
                if free_cores < 0:
                    wake = min(wake, self._recall_if_stuck(node, assigned_at, now))
                    break
                start = min(int(self._start[job]), now)
                self._start[job] = start
                overdue = max(self.outlook.time[job, node] * (1 + SURPRISE), (now - start) * OVERDUE_GROWTH)
                wake = min(wake, start + int(overdue) + self._lead + 1)
        return wake

    def _recall_if_stuck(self, node: int, waiting_since: int, now: int) -> int:
        """Returns when to look again."""
        if node in self._recalled:
            return NEVER
        limit = waiting_since + PATIENCE * self._lead
        if now < limit:
            return limit
        self._recalled.add(node)
        self.outbox.append((node, Recall()))
        return NEVER

    def _end(self, node: int, ended: Ended) -> None:
        job = ended.job
        del self.assigned[node][job]
        if not ended.has_run:
            self.attempts[job] -= 1
        if ended.error is None:
            self._failed_on.pop(job, None)
            self._set_alone(job, False)
            self.count_done(job, node, ended.start, ended.finish)
            if ended.has_run:
                self._note_timing(job, node, ended.finish - ended.start)
        elif ended.has_run:
            self._fail_attempt(job, node, ended.error, out_of_memory=ended.out_of_memory)
        else:
            self._open_again(job)

    def _fail_attempt(self, job: int, node: int, error: str, *, out_of_memory: bool) -> None:
        """Its neighbours may have taken the memory, so that costs a job no retry unless it ran alone."""
        failed_on = self._failed_on.get(job, [])
        if out_of_memory and job not in self._alone and self._limits.has_neighbours(node):
            self._set_alone(job, True)
            self._open_again(job)
        elif len(failed_on) < self._retries:
            self._failed_on[job] = [*failed_on, node]
            self._open_again(job)
            self._steer_retries([job])
        else:
            self._give_up(job, error)

    def _set_alone(self, job: int, is_alone: bool) -> None:
        if is_alone == (job in self._alone):
            return
        if is_alone:
            self._alone.add(job)
        else:
            self._alone.remove(job)
        self._planner.set_limits(self._limits.bookings(self._pipeline.problem.options, self._alone))

    def _open_again(self, job: int) -> None:
        """A predecessor may have been run again meanwhile, for its lost result, and have failed."""
        state = self.outlook.state
        state[job] = OPEN
        if self.failed and DROPPED in state[self._pipeline.predecessors[job]]:
            self._drop(job)

    def _fail_jobs_without_node(self) -> None:
        remaining = [*self.assigned, *self._in_doubt]
        least_guess = self._experience.guess[remaining].min(axis=0, initial=np.inf)
        order = self._pipeline.graph.order
        for job in order[least_guess[order] == np.inf].tolist():
            if self.outlook.state[job] == OPEN:
                self._give_up(job, "no node is left that can run it")

    def _note_timing(self, job: int, node: int, ticks: int) -> None:
        seconds = ticks / self._pipeline.per_second
        self.timings[node].append(JobTiming(job, seconds))
        self._latest_times[node, job] = math.log(max(seconds, SHORTEST))
        planned = int(self.outlook.time[job, node])
        if abs(ticks - planned) > SURPRISE * planned + self._lead / 10:
            self._surprises += 1
            expected = self.expected[job]
            if not expected / GROSS_SURPRISE < seconds < expected * GROSS_SURPRISE:
                self._has_gross_surprise = True

    def _steer_retries(self, jobs: Iterable[int]) -> None:
        """The fault may be the node's, so a job may go only to the nodes on which it has failed least."""
        for job in jobs:
            times = self._planning_times(self.forecasts[:, job])
            able = [node for node in self.assigned if times[node] < NEVER]
            failures = Counter(self._failed_on[job])
            fewest = min((failures[node] for node in able), default=0)
            for node in able:
                if failures[node] == fewest or job in self.assigned[node]:
                    self.outlook.time[job, node] = times[node]
                else:
                    self.outlook.time[job, node] = NEVER

    def _give_up(self, job: int, error: str) -> None:
        self.failed[job] = error
        self._failed_on.pop(job, None)
        self._set_alone(job, False)
        self._drop(job)

    def _drop(self, job: int) -> None:
        """Drop the job, and all open ones that depend on it."""
        state = self.outlook.state
        state[job] = OPEN
        to_drop = [job]
        while to_drop:
            job = to_drop.pop()
            if state[job] == OPEN:
                state[job] = DROPPED
                self.left -= 1
                to_drop += self._pipeline.successors[job]


def load_kernels() -> None:
    """Compile the dispatcher's kernels, or load them from the cache, by planning one job."""
    experience = no_experience(np.zeros((1, 1)), np.zeros(1, np.int64))
    dispatcher = Dispatcher(Pipeline(Scenario.from_matrix([[1.0]])), experience)
    dispatcher.survey()
    dispatcher.handle(0, Forecast(expected=np.ones(1), optimistic=np.ones(1)))
    dispatcher.decide(now=0)
