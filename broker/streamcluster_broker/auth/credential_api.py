"""DescribeUserScramCredentials and AlterUserScramCredentials."""

import hashlib
from collections import Counter

from streamcluster_broker.api.call import Call, Handlers
from streamcluster_broker.api.proposals import DEFAULT_TIMEOUT_MS, AdminApi, Step, repeated
from streamcluster_broker.metadata.draft import Outcome
from streamcluster_broker.metadata.state import User, Verifier
from streamcluster_broker.metadata.user_changes import (
    AlterCredentials,
    name_fault,
    not_held,
    verifier_fault,
)
from streamcluster_wire import scram
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.sasl import (
    AlterUserScramCredentialsRequest,
    AlterUserScramCredentialsResponse,
    AlterUserScramCredentialsResult,
    CredentialInfo,
    DescribeUserScramCredentialsRequest,
    DescribeUserScramCredentialsResponse,
    DescribeUserScramCredentialsResult,
    ScramCredentialDeletion,
    ScramCredentialUpsertion,
)

_MECHANISMS = {1: scram.SHA_256, 2: scram.SHA_512}


class CredentialApi(AdminApi):
    def handlers(self) -> Handlers:
        return {
            DescribeUserScramCredentialsRequest: self._describe,
            AlterUserScramCredentialsRequest: self._alter,
        }

    def _describe(self, call: Call, request: DescribeUserScramCredentialsRequest) -> None:
        users = {name: user for name, user in self._cluster.state.users.items() if user.verifiers}
        asked = Counter(each.name for each in request.users or ()) or dict.fromkeys(users, 1)
        response = DescribeUserScramCredentialsResponse()
        for name, times in asked.items():
            result = DescribeUserScramCredentialsResult(user=name)
            response.results.append(result)
            if times > 1:
                result.error_code = ErrorCode.DUPLICATE_RESOURCE
                result.error_message = "The request names this user more than once."
            elif name not in users:
                result.error_code = ErrorCode.RESOURCE_NOT_FOUND
                result.error_message = "This user has no SCRAM credential."
            else:
                result.credential_infos = [
                    CredentialInfo(mechanism=number, iterations=verifier.iterations)
                    for number, mechanism in _MECHANISMS.items()
                    if (verifier := users[name].verifiers.get(mechanism))
                ]
        call.reply(response)

    def _alter(self, call: Call, request: AlterUserScramCredentialsRequest) -> None:
        def answer(outcomes: list[Outcome]) -> None:
            results = [
                AlterUserScramCredentialsResult(
                    user=name, error_code=outcome.error, error_message=outcome.message
                )
                for name, outcome in zip(names, outcomes, strict=True)
            ]
            call.reply(AlterUserScramCredentialsResponse(results=results))

        edits: dict[str, list[ScramCredentialDeletion]] = {}
        for edit in (*request.deletions, *request.upsertions):
            edits.setdefault(edit.name, []).append(edit)
        names = list(edits)
        steps = [
            _step(name, own, self._cluster.state.users.get(name)) for name, own in edits.items()
        ]
        self._proposals.settle(steps, DEFAULT_TIMEOUT_MS, answer)


def _step(name: str, edits: list[ScramCredentialDeletion], user: User | None) -> Step:
    if repeated(edit.mechanism for edit in edits):
        # Kafka judges the first edit before it sees the second.
        mechanism, held = _MECHANISMS.get(edits[0].mechanism), user.verifiers if user else {}
        if mechanism and mechanism not in held and type(edits[0]) is ScramCredentialDeletion:
            return not_held(mechanism)
        why = "A user credential cannot be altered twice in the same request."
        return Outcome(ErrorCode.DUPLICATE_RESOURCE, why)
    if fault := name_fault(name):
        return Outcome(ErrorCode.UNACCEPTABLE_CREDENTIAL, fault)
    verifiers: dict[str, Verifier | None] = {}
    for edit in edits:
        if (mechanism := _MECHANISMS.get(edit.mechanism)) is None:
            return Outcome(ErrorCode.UNSUPPORTED_SASL_MECHANISM, "Unknown SCRAM mechanism.")
        verifiers[mechanism] = None
        if isinstance(edit, ScramCredentialUpsertion):
            size = hashlib.new(scram.HASHES[mechanism]).digest_size
            if len(edit.salted_password) != size:
                fault = f"A salted password for {mechanism} has {size} bytes."
                return Outcome(ErrorCode.UNACCEPTABLE_CREDENTIAL, fault)
            keys = scram.derive_keys(mechanism, edit.salted_password)
            verifier = verifiers[mechanism] = Verifier(edit.salt, edit.iterations, *keys)
            if fault := verifier_fault(mechanism, verifier):
                return Outcome(ErrorCode.UNACCEPTABLE_CREDENTIAL, fault)
    return AlterCredentials(name, verifiers)
