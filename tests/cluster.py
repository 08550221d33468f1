"""Two Ray nodes of one core each, on loopback. Prints the address, and ends when stdin closes."""

import sys

from ray.cluster_utils import Cluster

from timdata.build.on_ray import kept_private

if __name__ == "__main__":
    node = {"num_cpus": 1, "object_store_memory": 80 * 2**20, "include_dashboard": False}
    with kept_private():
        cluster = Cluster(initialize_head=True, head_node_args=node)
        try:
            second = cluster.add_node(**node)
            print(cluster.address, flush=True)
            for _ in sys.stdin:  # a line asks for the death of the second node
                cluster.remove_node(second, allow_graceful=False)
        finally:
            cluster.shutdown()
