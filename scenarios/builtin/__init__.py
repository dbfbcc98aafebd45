"""The scenarios that ship with Bidspan, each a JSON file beside this one."""

BUILTIN = {
    "weiss-i1": "Weiss's instance I1 (Table 1)",
    "weiss-i3": "Weiss's instance I3 (Table 3)",
    "graph4": "Wasielewska and Seredyński's four-task graph, reconstructed",
    "tree7": "Wasielewska and Seredyński's binary out-tree, reconstructed",
    "topcuoglu": "the example of Topcuoglu, Hariri and Wu's HEFT paper",
}
