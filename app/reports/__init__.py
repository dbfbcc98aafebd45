"""Pictures and files of a result. Matplotlib loads only when something is drawn with it."""

from bidspan.reports.outputs import write_outputs as write_outputs
from bidspan.reports.outputs import write_report as write_report
from bidspan.reports.terminal import text_gantt as text_gantt
