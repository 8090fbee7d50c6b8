"""A job on Ray, whose nodes need have no folder in common.

    outcomes ─ driver_process ─ scheduler ═ network ═ remote_worker

`outcomes` and `remote_worker` know the job, and exchange `parcels`. The two between them know Ray, and see only bytes.
"""
