"""The fake Prolific server's filters, filter sets and eligibility counts, over an invented population."""

from itertools import product

from tests.support.fake_prolific.protocol import WORKSPACE_ID, get_or_404, register_route, require_condition

# filter_id: (title, choice labels). A choice's ID is its index.
SELECT_FILTERS = {
    "current-country-of-residence": ("Current country of residence", ["United Kingdom", "United States", "Japan"]),
    "fluent-languages": ("Fluent languages", ["English", "Japanese"]),
    "sex": ("Sex", ["Male", "Female"]),
}
# filter_id: (title, data type, min, max)
RANGE_FILTERS = {
    "age": ("Age", "integer", 18, 100),
    "approval_rate": ("Approval rate", "integer", 0, 100),
    "joined_between": ("Joined between", "date", "2014-01-01", "2030-01-01"),
}
# One person for each combination: 3 * 2 * 2 * 50 * 2 = 1,200.
POPULATION = [
    dict(zip([*SELECT_FILTERS, *RANGE_FILTERS], values, strict=True))
    for values in product("012", "01", "01", range(18, 68), (90, 100), ["2020-01-01"])
]
MIN_DISCLOSED_COUNT = 25


def matches_filter(person, study_filter):
    if study_filter["filter_id"] not in person:
        return True
    value = person[study_filter["filter_id"]]
    if "selected_values" in study_filter:
        return value in study_filter["selected_values"]
    bounds = study_filter["selected_range"]
    return bounds.get("lower", value) <= value <= bounds.get("upper", value)


class FiltersMixin:
    def build_filter_catalogue(self):
        published_studies = {
            study["id"]: study["name"] for study in self.studies.values() if study["status"] != "UNPUBLISHED"
        }
        select_filters = [
            *(
                (filter_id, title, "ChoiceID", {str(index): label for index, label in enumerate(labels)})
                for filter_id, (title, labels) in SELECT_FILTERS.items()
            ),
            ("custom_allowlist", "Custom allowlist", "ParticipantID", {}),
            ("custom_blocklist", "Custom blocklist", "ParticipantID", {}),
            ("previous_studies_blocklist", "Exclude participants of other studies", "StudyID", published_studies),
        ]
        return [
            {"filter_id": filter_id, "title": title, "type": "select", "data_type": data_type, "choices": choices}
            for filter_id, title, data_type, choices in select_filters
        ] + [
            {"filter_id": filter_id, "title": title, "type": "range", "data_type": data_type, "min": low, "max": high}
            for filter_id, (title, data_type, low, high) in RANGE_FILTERS.items()
        ]

    def validate_filters(self, filters):
        definitions = {definition["filter_id"]: definition for definition in self.build_filter_catalogue()}
        filter_ids = [study_filter["filter_id"] for study_filter in filters]
        require_condition(len(set(filter_ids) & definitions.keys()) == len(filters), {"filters": ["Unknown or twice."]})
        for study_filter in filters:
            definition = definitions[study_filter["filter_id"]]
            if definition["type"] == "select":
                values = set(study_filter["selected_values"])
                is_valid = values and (
                    definition["data_type"] == "ParticipantID" or values <= definition["choices"].keys()
                )
                is_valid = is_valid and study_filter.get("weightings", dict.fromkeys(values)).keys() == values
            else:
                bounds = study_filter["selected_range"].values()
                is_valid = bounds and all(definition["min"] <= bound <= definition["max"] for bound in bounds)
            require_condition(is_valid, {"filters": [f"Invalid {definition['filter_id']}."]})

    def is_blocked(self, study, participant_id):
        values_by_filter = {entry["filter_id"]: entry.get("selected_values") for entry in study["filters"]}
        return participant_id in values_by_filter.get("custom_blocklist", []) or any(
            submission["participant"] == participant_id
            for study_id in values_by_filter.get("previous_studies_blocklist", [])
            for submission in self.get_study_submissions(study_id)
        )

    @register_route("GET", "filters/")
    def list_filters(self, query):
        return 200, {"results": self.build_filter_catalogue()}

    @register_route("POST", "eligibility-count/")
    def count_eligible(self, body):
        self.validate_filters(body["filters"])
        count = sum(all(matches_filter(person, entry) for entry in body["filters"]) for person in POPULATION)
        return 200, {"count": count if count >= MIN_DISCLOSED_COUNT else 0}

    @register_route("GET", "filter-sets/")
    def list_filter_sets(self, query):
        require_condition(query.get("workspace_id") == WORKSPACE_ID, {"workspace_id": ["Required."]})
        return self.paginate_records(list(self.filter_sets.values()), query, use_offset=True)

    @register_route("GET", "filter-sets/ID/")
    def get_filter_set(self, query, filter_set_id):
        return 200, get_or_404(self.filter_sets, filter_set_id)

    @register_route("POST", "filter-sets/")
    def create_filter_set(self, body):
        require_condition(body.keys() == {"workspace_id", "name", "filters"}, ["Missing field."])
        self.validate_filters(body["filters"])
        filter_set = body | {"id": self.generate_id(), "version": 1, "is_deleted": False, "is_locked": False}
        self.filter_sets[filter_set["id"]] = filter_set
        return 201, filter_set
