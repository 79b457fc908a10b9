"""Publishes the changes of every table in producer.yaml, with one task for each."""

import subprocess
from datetime import datetime, timezone
from pathlib import Path

import yaml
from airflow.sdk import dag, get_current_context, task
from airflow.sdk.exceptions import AirflowFailException

CONFIG = Path(__file__).with_name("producer.yaml")
NEEDS_A_PERSON = {4, 5, 10}  # a wrong config, a guard's refusal, damaged state


@dag(schedule="0 2 * * *", start_date=datetime(2026, 1, 1, tzinfo=timezone.utc), catchup=False, max_active_runs=1)
def fulldelta():
    @task
    def tables() -> list[str]:
        # BaseLoader leaves a name such as 007 or NO as text.
        return list(yaml.load(CONFIG.read_bytes(), yaml.BaseLoader)["tables"])

    @task(retries=3, max_active_tis_per_dag=4, map_index_template="{{ table }}")
    def publish(table: str) -> None:
        context = get_current_context()
        context["table"] = table
        # A retry has the same run id, so a table that was stored only finishes its delivery.
        command = ["producer", "run", table, "--config", CONFIG, "--batch", context["run_id"], "--json"]
        result = subprocess.run(command, check=False)
        if result.returncode in NEEDS_A_PERSON:
            raise AirflowFailException(f"producer exited with {result.returncode}, which a retry does not mend")
        result.check_returncode()

    publish.expand(table=tables())


fulldelta()
