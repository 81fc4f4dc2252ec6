//! What WSO2's stock policies and sequences do, for projects that name one and carry no copy.

pub(crate) fn template(name: &str) -> Option<&'static str> {
    Some(match name {
        "addHeader" => r#"<header scope="transport" name="{{headerName}}" value="{{headerValue}}"/>"#,
        "removeHeader" => r#"<header scope="transport" name="{{headerName}}" action="remove"/>"#,
        "addQueryParam" => {
            r#"<property scope="axis2" name="REST_URL_POSTFIX"
                expression="concat($axis2:REST_URL_POSTFIX, '?{{paramKey}}={{paramValue}}')"/>"#
        }
        "rewriteResourcePath" => {
            r#"{% if includeQueryParams == false %}
                <property scope="axis2" name="REST_URL_POSTFIX" value="{{newResourcePath}}"/>
            {% else %}
                <property name="target" expression="$axis2:REST_URL_POSTFIX"/>
                <rewrite inProperty="target" outProperty="target">
                    <rewriterule><action fragment="path" value="{{newResourcePath}}"/></rewriterule>
                </rewrite>
                <property scope="axis2" name="REST_URL_POSTFIX" expression="$ctx:target"/>
            {% endif %}"#
        }
        "changeHTTPMethod" => r#"<property scope="axis2" name="HTTP_METHOD" value="{{httpMethod}}"/>"#,
        "setToHeader" | "setToHeaderWS" => r#"<header name="To" value="{{value}}"/>"#,
        "jsonToXML" | "json_to_xml_in_message" | "json_to_xml_out_message" => {
            r#"<property scope="axis2" name="messageType" value="application/xml"/>"#
        }
        "xmlToJson" | "xml_to_json_in_message" | "xml_to_json_out_message" => {
            r#"<property scope="axis2" name="messageType" value="application/json"/>"#
        }
        "addLogMessage" | "debugRequestFlow" | "debugResponseFlow" | "log_in_message" | "log_out_message"
        | "debug_in_flow" | "debug_out_flow" => r#"<log level="full"/>"#,
        "jsonFault" | "debugJsonFault" | "json_fault" | "debug_json_fault" => {
            r#"<payloadFactory media-type="json">
                <format>{"fault": {"code": "$1", "type": "Status report", "message": "Runtime Error", "description": "$2"}}</format>
                <args><arg expression="$ctx:ERROR_CODE"/><arg expression="$ctx:ERROR_MESSAGE"/></args>
            </payloadFactory>
            <property scope="axis2" name="HTTP_SC" value="500"/>
            <respond/>"#
        }
        "disableChunking" | "disable_chunking" => r#"<property scope="axis2" name="DISABLE_CHUNKING" value="true"/>"#,
        "preserveAcceptHeader" | "preserve_accept_header" => {
            r#"<property name="WSO2_AM_API_ACCEPT_MESSAGE_TYPE" expression="$trp:Accept"/>
            <header scope="transport" name="Accept" action="remove"/>"#
        }
        "applyAcceptHeader" | "apply_accept_header" => {
            r#"<property scope="axis2" name="messageType" expression="$ctx:WSO2_AM_API_ACCEPT_MESSAGE_TYPE"/>"#
        }
        "jsonValidator" | "json_validator" => {
            r#"{% if maxPropertyCount %}<property name="maxPropertyCount" value="{{maxPropertyCount}}"/>{% endif %}
            {% if maxStringLength %}<property name="maxStringLength" value="{{maxStringLength}}"/>{% endif %}
            {% if maxArrayElementCount %}<property name="maxArrayElementCount" value="{{maxArrayElementCount}}"/>{% endif %}
            {% if maxKeyLength %}<property name="maxKeyLength" value="{{maxKeyLength}}"/>{% endif %}
            {% if maxJsonDepth %}<property name="maxJsonDepth" value="{{maxJsonDepth}}"/>{% endif %}
            <class name="org.wso2.carbon.apimgt.gateway.mediators.JsonSchemaValidator"/>"#
        }
        "xmlValidator" | "xml_validator" => {
            r#"<class name="org.wso2.carbon.apimgt.gateway.mediators.XMLSchemaValidator"/>"#
        }
        // The gateway adds the CORS headers itself.
        "_cors_request_handler_" => "",
        _ => return None,
    })
}
