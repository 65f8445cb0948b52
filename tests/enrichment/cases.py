from coexa.engine.io.annotation.membership import assignments


def load_annotation(annotation, genes, names=None, ontology=None, **evidence):
    return assignments(annotation, genes, names, ontology).annotation(**evidence)
