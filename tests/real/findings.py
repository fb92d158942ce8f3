def explain(finding):
    return None
